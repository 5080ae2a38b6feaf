"""The `serve` command."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from morphlab.cli.options import LabFlags, WeightsOption


def serve(
    *,
    host: str = "127.0.0.1",
    port: int = 7860,
    password: Annotated[str | None, Parameter(env_var="MORPHLAB_PASSWORD")] = None,
    tls: Annotated[tuple[Path, Path] | None, Parameter(metavar="CERT KEY")] = None,
    faces: Path | None = None,
    no_browser: bool = False,
    demorpher: WeightsOption = None,
    detector: WeightsOption = None,
    lab_flags: LabFlags = LabFlags(),
) -> None:
    """Serve the lab as a web page.

    Args:
        host: The address to listen on. The default accepts connections from this machine only.
        port: The port to listen on.
        password: The password that visitors must enter.
        tls: Serve HTTPS, which webcams require, with this certificate and key.
        faces: A directory of subjects to offer beside the examples.
        no_browser: Do not open the page.
    """
    lab = lab_flags.create_lab(demorpher=demorpher, detector=detector)
    # Load the weights now, so that an invalid file fails before the server starts.
    if demorpher:
        lab.get_demorpher()
    if detector:
        lab.get_detector()

    from morphlab.ui import server

    server.serve(
        lab,
        host=host,
        port=port,
        password=password or None,
        tls=tls,
        faces_directory=faces,
        open_browser=not no_browser,
    )
