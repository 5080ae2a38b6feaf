"""The built-in matchers and the LPIPS backbone. This module can be imported without torch or dlib."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from morphlab.artifacts.registry import ARTIFACTS, Artifact, GitHubFile, HubFile
from morphlab.lazy import defer_import
from morphlab.registry import Registry

if TYPE_CHECKING:
    import torch

    from morphlab.recognition.matchers import Matcher

DEFAULT_CROP = "five-point"
CROP_NAMES = (DEFAULT_CROP, "resize")
ARCFACE_SHA256 = "4c06341c33c2ca1f86781dab0e829f88ad5b64be9fba56e56bc9ebdefc619e43"
VGG16_SHA256 = "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8"


@dataclass(frozen=True)
class MatcherSpec:
    """A face matcher.

    Attributes:
        name: The value of `--matcher`.
        label: The display name.
        load: Maps (device, crop name) to the matcher. It should defer loading weights until the first embedding.
        artifact: The download that installs its weights, or None if it needs none.
    """

    name: str
    label: str
    load: Callable[[torch.device, str], Matcher]
    artifact: Artifact | None = None

    @property
    def is_available(self) -> bool:
        """Whether its weights are installed."""
        return self.artifact is None or self.artifact.is_installed


def _register_fetched_matcher(artifact: Artifact, network_class: str) -> None:
    load = partial(
        defer_import("morphlab.recognition.matchers:create_fetched_matcher"), artifact, defer_import(network_class)
    )
    label = artifact.description.removeprefix("Matcher: ")
    MATCHERS.register(MatcherSpec(artifact.name, label, load, ARTIFACTS.register(artifact)))


def _register_iresnet(
    name: str, label: str, terms: str, is_adaface_variant: bool, repository: str = "", manual_instructions: str = ""
) -> None:
    files: Sequence[HubFile] = (
        HubFile(repository, "model.safetensors"),
        HubFile(repository, "pretrained_model/model.yaml", is_optional=True),
    )
    artifact = Artifact(
        name,
        f"Matcher: {label}",
        260,
        terms,
        install=partial(defer_import("morphlab.recognition.iresnet:install_iresnet"), name, is_adaface_variant),
        files=files if repository else (),
        manual_instructions=manual_instructions,
    )
    _register_fetched_matcher(artifact, "morphlab.recognition.iresnet:IResNetEmbedder")


MATCHERS = Registry[MatcherSpec]("matcher")
DLIB = MATCHERS.register(
    MatcherSpec(
        "dlib", "dlib's ResNet", lambda device, crop: defer_import("morphlab.recognition.matchers:DlibMatcher")()
    )
)
_register_fetched_matcher(
    Artifact(
        "arcface",
        "Matcher: InsightFace's ArcFace ResNet-50 (buffalo_l)",
        290,
        "Non-commercial research only",
        install=defer_import("morphlab.recognition.onnx:install_arcface"),
        files=[GitHubFile("deepinsight/insightface/releases/download/model-zoo", "buffalo_l.zip")],
        suffix=".onnx",
    ),
    "morphlab.recognition.onnx:OnnxEmbedder",
)
_register_iresnet(
    "arcface-r100",
    "ArcFace IResNet-100",
    "Non-commercial (the terms of WebFace4M)",
    is_adaface_variant=False,
    repository="minchul/cvlface_arcface_ir101_webface4m",
)
_register_iresnet(
    "adaface",
    "AdaFace IR-101",
    "Non-commercial (the terms of WebFace12M)",
    is_adaface_variant=True,
    repository="minchul/cvlface_adaface_ir101_webface12m",
)
_register_iresnet(
    "elasticface",
    "ElasticFace IResNet-100",
    "CC BY-NC-SA 4.0",
    is_adaface_variant=False,
    manual_instructions="Its 295672backbone.pth is linked at github.com/fdbtrs/ElasticFace.",
)

LPIPS_ARTIFACT = ARTIFACTS.register(
    Artifact(
        "lpips",
        "The VGG-16 backbone of the LPIPS distance",
        553,
        "BSD-3-Clause",
        install=defer_import("morphlab.recognition.lpips:install_lpips"),
        files=[HubFile("timm/vgg16.tv_in1k", "model.safetensors", revision="b8d8aa2dd860af9233c8c67385a8097fd6c35d3f")],
    )
)
