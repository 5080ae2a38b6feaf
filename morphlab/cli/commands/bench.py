"""The `bench` command."""

from typing import Annotated, Literal

from cyclopts import Parameter

from morphlab.cli.arguments import SubjectDirectory
from morphlab.cli.options import DeviceOption
from morphlab.datasets.examples import EXAMPLES_DIRECTORY


def bench(
    subjects: Annotated[SubjectDirectory, Parameter(show_default="examples")] = EXAMPLES_DIRECTORY,
    /,
    *,
    only: Annotated[list[Literal["ratios", "library", "commands"]] | None, Parameter(consume_multiple=1)] = None,
    device: DeviceOption = None,
) -> None:
    """Time every feature, through the library and the command line, on small and on 48-megapixel photos.

    Args:
        subjects: A directory of at least eight subjects with two photos each.
        only: The benchmarks to run. Default: all three.
    """
    from morphlab.cli.benchmark import run_benchmarks

    for table in run_benchmarks(subjects, device, only or ("ratios", "library", "commands")):
        print(table, flush=True)
