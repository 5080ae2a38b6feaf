"""The ImageNet backbones from which a detector can be trained."""

from dataclasses import dataclass
from functools import partial

from morphlab.artifacts.registry import ARTIFACTS, Artifact, HubFile
from morphlab.lazy import defer_import
from morphlab.registry import Registry


@dataclass(frozen=True)
class BackboneSpec:
    """A timm model as a detector's backbone.

    Attributes:
        name: The value of `--backbone`, and the name to fetch.
        architecture: timm's name for the model.
        last_stage: Index of the last stage that is used. Morphing artifacts are textures, which early stages encode.
        artifact: The pretrained weights.
    """

    name: str
    architecture: str
    last_stage: int
    artifact: Artifact


BACKBONES = Registry[BackboneSpec]("backbone")


def _register_backbone(name: str, label: str, weights: HubFile, last_stage: int, size_megabytes: int) -> None:
    artifact = Artifact(
        name,
        f"Backbone for training a detector: {label}",
        size_megabytes,
        "Apache-2.0",
        install=partial(defer_import("morphlab.models.detector:install_backbone"), name),
        files=[weights],
    )
    architecture = weights.repository.removeprefix("timm/").partition(".")[0]
    BACKBONES.register(BackboneSpec(name, architecture, last_stage, ARTIFACTS.register(artifact)))


_RESNET18 = HubFile(
    "timm/resnet18.a1_in1k",
    "model.safetensors",
    revision="491b427b45c94c7fb0e78b5474cc919aff584bbf",
    sha256="80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
)
_register_backbone("resnet18", "ResNet-18", _RESNET18, last_stage=2, size_megabytes=47)
_register_backbone("resnet18-layer3", "ResNet-18 with its third stage", _RESNET18, last_stage=3, size_megabytes=47)
_register_backbone(
    "seresnext101",
    "SE-ResNeXt101, as in the paper",
    HubFile("timm/seresnext101_32x4d.gluon_in1k", "model.safetensors"),
    last_stage=4,
    size_megabytes=200,
)
