"""The commands that examine one image: demorph and detect."""

from typing import Annotated

from cyclopts import Parameter

from morphlab.cli.arguments import Number, PhotoArgument, load_input
from morphlab.cli.console import run_request
from morphlab.cli.options import LabFlags, WeightsOption
from morphlab.cli.output import FigureOutputFlags, ImageOption, OutputFlags
from morphlab.demorphing.base import DEFAULT_STRENGTH


def demorph(
    morph: PhotoArgument,
    /,
    *,
    output: ImageOption = None,
    method: str | None = None,
    reference: PhotoArgument | None = None,
    strength: Number = DEFAULT_STRENGTH,
    truths: Annotated[list[str] | None, Parameter(metavar="A B", consume_multiple=(1, 2))] = None,
    demorpher: WeightsOption = None,
    output_flags: OutputFlags = OutputFlags(),
    lab_flags: LabFlags = LabFlags(),
) -> None:
    """Recover the subjects of a morph, without a reference or with another photo of one of them.

    Args:
        morph: The image to de-morph.
        output: The path for the recovered face. Without --reference, OUT-1.png and OUT-2.png are written.
        method: The reference-free method. Default: the one that reads --demorpher, or the first that has weights.
        reference: A photo of one subject; the other subject is recovered.
        strength: The reference subject's weight in the morph, 0 to 0.6.
        truths: Photos of the one or two true subjects, to score the outputs against.
    """
    paths = [output] if output else []
    if output and not reference:
        paths = [output.with_stem(f"{output.stem}-{number}") for number in (1, 2)]
    output_flags.check_paths([morph, reference, *(truths or ())], paths)

    from morphlab.experiments.requests import DemorphRequest
    from morphlab.io.provenance import save_png

    lab = lab_flags.create_lab(demorpher=demorpher)
    request = DemorphRequest(
        model=lab.default_model,
        image=load_input(lab, morph, "The morph", "Input"),
        method=method or lab.default_demorph_method,
        reference=load_input(lab, reference, "The reference", "Reference") if reference else None,
        strength=strength,
        truths=tuple(
            load_input(lab, photo, "A true photo", name) for name, photo in zip("AB", truths or (), strict=False)
        ),
    )
    result = run_request(lab, request)
    for path, image in zip(paths, result.images, strict=False):
        save_png(image, path)
    output_flags.emit_table(result, paths[: len(result.images)])


def detect(
    photo: PhotoArgument,
    /,
    *,
    live: PhotoArgument | None = None,
    bpcer: Number = None,
    blur: Number = None,
    print_scan: Number = None,
    jpeg_quality: Number = None,
    detector: WeightsOption = None,
    output_flags: FigureOutputFlags = FigureOutputFlags(),
    lab_flags: LabFlags = LabFlags(),
) -> None:
    """Decide whether an image is a morph: alone (S-MAD) and against a live photo (D-MAD).

    Args:
        photo: The image to examine.
        live: A trusted photo of the subject who presents the image.
        bpcer: The fraction of bona fide photos that may be called morphs, 0.01 to 0.2. Default: 0.02.
        blur: First blur the aligned image by this many pixels, 0 to 3.
        print_scan: First simulate printing and scanning at this strength, 0 to 1.
        jpeg_quality: First compress the aligned image at this quality, 10 to 99.
    """
    output_flags.check_paths([photo, live])

    from morphlab.experiments.requests import DetectRequest

    lab = lab_flags.create_lab(detector=detector)
    options = {"bpcer": bpcer, "blur": blur, "print_scan": print_scan, "jpeg_quality": jpeg_quality}
    request = DetectRequest(
        model=lab.default_model,
        image=load_input(lab, photo, "Photo", "Input"),
        live=load_input(lab, live, "The live photo", "Live photo") if live else None,
        **{name: value for name, value in options.items() if value is not None},
    )
    output_flags.emit_table(run_request(lab, request))
