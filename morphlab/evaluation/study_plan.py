"""Resolves a study's request to its pairs and attacks, and to the plan that a resumed study must match."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from morphlab.datasets.examples import EXAMPLES_DIRECTORY
from morphlab.datasets.pairs import PairEntry
from morphlab.datasets.subjects import Subject
from morphlab.evaluation.store import hash_file, hash_readable_photo
from morphlab.evaluation.study_request import StudyRequest
from morphlab.evaluation.study_results import ModelRecord, StudyOptions
from morphlab.experiments import paper
from morphlab.models.model import Model
from morphlab.models.registry import MODELS, ModelSpec
from morphlab.morphing.presets import create_settings, find_preset
from morphlab.morphing.settings import Settings, get_choices


@dataclass(frozen=True)
class StudyPlan:
    """Everything that affects a study's results.

    Attributes:
        model: The diffusion autoencoder.
        attacks: The settings to morph each pair with, by name.
        thresholds: Each matcher's threshold, or None if it is not calibrated.
        entries: The pairs.
        face_subjects: The subjects to reconstruct for Table IV.
        group_column: The column of the subject table that defines the groups.
        groups: Each subject's group, by name.
        has_lpips: Whether the reconstructions are measured with LPIPS too.
    """

    model: Model
    attacks: Mapping[str, Settings]
    thresholds: Mapping[str, float | None]
    entries: list[PairEntry]
    face_subjects: list[Subject]
    group_column: str | None
    groups: Mapping[str, str]
    has_lpips: bool

    def to_dict(self) -> dict[str, Any]:
        """Return the content of study.json. It holds hashes and no paths, so that a study can move with its photos."""
        photos = {subject.photo for subject in self.face_subjects}
        photos |= {entry.morph for entry in self.entries if entry.morph}
        photos |= {path for entry in self.entries for s in entry.subjects for path in (s.photo, *s.probes)}
        names = [(entry.location, [(s.name, s.photo.name) for s in entry.subjects]) for entry in self.entries]
        model = self.model
        return {
            "settings": {name: settings.get_effective_values() for name, settings in self.attacks.items()},
            "model": ModelRecord(name=model.name, sha256=hash_file(model.path), is_compact=model.z_is_thumbnail),
            "precision": f"{model.device.type}, {str(model.dtype).removeprefix('torch.')}",
            "matchers": self.thresholds,
            "pairs": {"count": len(self.entries), "sha256": hashlib.sha256(repr(names).encode()).hexdigest()},
            "photos": hashlib.sha256(b"".join(map(hash_readable_photo, sorted(photos)))).hexdigest(),
            "groups": {"column": self.group_column, "values": self.groups},
            "faces": {"count": len(self.face_subjects), "lpips": bool(self.face_subjects) and self.has_lpips},
        }


def list_attacks(request: StudyRequest, spec: ModelSpec) -> dict[str, Settings]:
    """Return the distinct settings that `request` asks for with the model `spec`, each under a unique name."""
    requested = list(request.settings)
    if request.paper:
        requested += paper.adapt_to_model([row.settings for table in paper.MMPMR_TABLES for row in table.rows], spec)
        requested += [create_settings(spec, preset) for preset in ("turbo", "registered", "average")]
    attacks: dict[str, Settings] = {}
    for settings in requested or ([] if request.morphs else [create_settings(spec)]):
        if all(settings.get_effective_values() != known.get_effective_values() for known in attacks.values()):
            name = _name_attack(settings)
            attacks[f"{name} ({len(attacks) + 1})" if name in attacks else name] = settings
    return attacks


def _name_attack(settings: Settings) -> str:
    """Return the attack's key in the stored formats."""
    if settings.method == "noise":
        return f"noise {settings.level:g}"
    encoder = f"{get_choices('forward_solver')[settings.forward_solver]} {settings.forward_steps}"
    sampler = f"{get_choices('solver')[settings.solver]} {settings.steps}"
    return find_preset(settings) or f"{encoder}{', pre-morph' * settings.pre_morph} + {sampler}"


def describe_request(request: StudyRequest, spec: ModelSpec) -> StudyOptions:
    """Return the options that results.json records for `request` with the model `spec`."""

    def get_file_name(path: Path | None) -> str | None:
        return path.resolve().name if path else None

    subjects_name = request.subjects.resolve().name
    # The command line resolves the name `examples` to the bundled directory.
    is_ambiguous = subjects_name == EXAMPLES_DIRECTORY.name and not request.subjects.samefile(EXAMPLES_DIRECTORY)
    return StudyOptions(
        architecture=spec.name,
        model=request.model if request.model in MODELS.names else Path(request.model).name,
        subjects=f"./{subjects_name}" if is_ambiguous else subjects_name,
        settings=[settings.get_effective_values() for settings in request.settings],
        pairs=get_file_name(request.pairs),
        morphs=get_file_name(request.morphs),
        table=get_file_name(request.table),
        **request.model_dump(include={"closest", "by", "every", "paper"}),
    )
