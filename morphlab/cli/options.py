"""The flags that select a model, device, matchers and weights."""

import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from morphlab.recognition.registry import DEFAULT_CROP

if TYPE_CHECKING:
    from morphlab.lab import Lab

DeviceOption = Annotated[str | None, Parameter(help="cuda, cuda:N, mps or cpu. Default: the fastest available.")]
CropOption = Annotated[str, Parameter(help="Input crop of the ArcFace-family matchers; the paper uses resize.")]
MatchersOption = Annotated[
    list[str] | None,
    Parameter(
        name="--matcher",
        metavar="NAME|PATH",
        help="A matcher, an .onnx file or insightface:PACK. Repeat it for several. Default: all that are installed.",
    ),
]
WeightsOption = Annotated[Path | None, Parameter(help="Weights that you trained. Default: the shipped weights.")]


@Parameter(name="*", group="Model and matchers")
@dataclass(frozen=True, kw_only=True)
class LabFlags:
    """The keywords of `Lab` that every command accepts."""

    model: Annotated[str | None, Parameter(metavar="NAME|PATH")] = None
    "A model or a weights file. Default: diffae if it is fetched and there is a GPU, otherwise compact."
    device: DeviceOption = None
    precision: str = "auto"
    "auto or float32."
    matchers: MatchersOption = None
    crop: CropOption = DEFAULT_CROP
    calibration: Path | None = None
    "Thresholds written by `morphlab calibrate -o`."

    def create_lab(self, **overrides: Any) -> Lab:
        """Return a `Lab` with these flags and the keywords in `overrides`."""
        from morphlab.lab import Lab
        from morphlab.models.device import describe_device_fallback

        lab = Lab(**asdict(self) | overrides)
        if self.device is None and (reason := describe_device_fallback()):
            print(reason, file=sys.stderr)
        for matcher in lab.scorer.matchers:
            # An ONNX matcher can fall back to the CPU although torch uses a GPU.
            if lab.device.type == "cuda" and not matcher.is_cpu_bound and (runtime := matcher.describe_runtime()):
                print(f"{matcher.name} runs on {runtime}.", file=sys.stderr)
        return lab
