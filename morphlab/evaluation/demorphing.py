"""Evaluates a reference-free de-morpher by SDeMorph's protocol, beside the gallery lookup and the input twice."""

import io
import random
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from statistics import fmean

from PIL import Image

from morphlab.datasets.subjects import find_subjects
from morphlab.demorphing.base import Demorpher
from morphlab.demorphing.gallery import GalleryLookup
from morphlab.demorphing.memorization import find_nearer_subjects
from morphlab.demorphing.pairing import is_swapped
from morphlab.errors import InputError, NoFaceError
from morphlab.evaluation import demorphing_trials as stored
from morphlab.evaluation.tabular_results import ResultTable, TabularResults, format_percent
from morphlab.faces.face import Face, align_face
from morphlab.faces.frame import Array, to_image
from morphlab.io.photos import read_photo
from morphlab.metrics.detection import DetectionScores
from morphlab.models.model import Model
from morphlab.morphing.morpher import Morpher
from morphlab.morphing.presets import create_settings
from morphlab.recognition.scorer import Scorer
from morphlab.tasks import Progress, Task, run_subtask
from morphlab.validation import check_integer

_MAX_SUBJECT_COUNT = 200  # every aligned face is held in memory, at about 2.5 MB each
_JPEG_QUALITY = 60
_FIRST_PHOTOS, _OTHER_PHOTOS, _UNSEEN = stored.TRAINING_SUBJECTS, "Their other photos", stored.UNSEEN_SUBJECTS
_RESTORATION_NOTE = (
    "Restored: an output matches its own subject's morphed photo and not the other's; a declined morph is a failure. "
    "APCER is at 5% BPCER, with the similarity of the two outputs as the score and that group's photos as bona fide. "
    "The paper, with Face++ as the matcher, restores 97.7% and 97.2% on landmark morphs (APCER 2.08%), "
    "and 78% and 74% on diffusion morphs (APCER 12.18%)."
)


@dataclass(frozen=True)
class _Trial:
    """One method's answer for one input."""

    subjects: list[str]  # two for a morph, one for a bona fide photo
    matches: Sequence[Sequence[bool]]  # by output, in the truths' order, and by truth
    output_similarity: float
    is_nearer_to_training_subject: bool

    def is_successful(self, index: int) -> bool:
        """Return whether a morph's subject `index` is restored, or whether both outputs match a bona fide photo."""
        if len(self.subjects) == 1:
            return self.matches[0][0] and self.matches[1][1]
        return self.matches[index][index] and not self.matches[index][1 - index]

    def to_record(self) -> stored.DemorphingTrial:
        """Return the part that results.json stores."""
        rate = fmean(map(self.is_successful, (0, 1)))
        return stored.DemorphingTrial(
            subjects=self.subjects, success_rate=rate, output_similarity=self.output_similarity
        )


def create_aligned_morph(morpher: Morpher, a: Face, b: Face, preset: str) -> Task[Face]:
    """Morph `a` and `b`, and align the result as a user's file would be."""
    (morph,) = yield from morpher.morph_pairs([(a, b)], create_settings(morpher.model.spec, preset))
    return align_face(read_photo(to_image(morph.pixels), "The morph"))


def evaluate_demorpher(
    demorpher: Demorpher,
    model: Model,
    scorer: Scorer,
    directory: Path,
    unseen_directory: Path | None,
    pair_count: int,
    presets: Sequence[str],
) -> Task[TabularResults]:
    """Measure restoration accuracy and APCER on held-out pairs, and what happens to bona fide photos.

    Args:
        demorpher: The de-morpher to evaluate.
        model: Makes the diffusion morphs.
        scorer: Its primary matcher decides each match.
        directory: The training subjects. The lookup baseline stores their first photos.
        unseen_directory: Subjects that it was not trained on, if any.
        pair_count: The maximum number of pairs in each condition.
        presets: The presets with which the morphs are made.

    Raises:
        InputError: No held-out pair of `demorpher` is in `directory`.
    """
    pair_count, skipped = check_integer("pairs", pair_count, 1, 10**6), list[list[str]]()
    first_photos, other_photos = yield from _read_faces(directory, skipped)
    if len(first_photos) < 2:
        raise InputError(f"{directory} needs at least two subjects with a usable photo.")
    gallery = GalleryLookup(directory.name, {name: face.pixels for name, face in first_photos.items()})
    methods: dict[str, Callable[[Face], Sequence[Array]]] = {
        stored.DEMORPHER: lambda face: demorpher.separate(face).outputs,
        stored.GALLERY_LOOKUP: lambda face: gallery.separate(face).outputs,
        stored.INPUT_TWICE: lambda face: (face.pixels, face.pixels),
    }
    pairs = [pair for pair in demorpher.held_out_pairs if first_photos.keys() >= set(pair)][:pair_count]
    if isinstance(demorpher, GalleryLookup):
        # A lookup is not trained, so any pair is held out, and only the baselines are reported.
        demorpher, pairs = gallery, pairs or _sample_pairs(list(first_photos), pair_count)
        del methods[stored.DEMORPHER]
    if not pairs:
        raise InputError(f"The de-morpher was not trained on the subjects in {directory}. Set --demorpher.")
    groups = {
        _FIRST_PHOTOS: (first_photos, pairs),
        _OTHER_PHOTOS: (other_photos, [pair for pair in pairs if other_photos.keys() >= set(pair)]),
    }
    if unseen_directory:
        unseen, _ = yield from _read_faces(unseen_directory, skipped)
        groups[_UNSEEN] = unseen, _sample_pairs(list(unseen), min(pair_count, len(unseen)))

    trials: dict[tuple[str, str | None, str], list[_Trial]] = defaultdict(list)  # by group, attack and method

    def add_trials(group: str, attack: str | None, face: Face, names: list[str]) -> None:
        truths = groups[group][0][names[0]], groups[group][0][names[-1]]
        for method, separate in methods.items():
            trials[group, attack, method].append(_score_outputs(demorpher, scorer, face, separate(face), names, truths))

    def evaluate_pair(group: str, names: list[str], preset: str) -> Task[None]:
        truths = [groups[group][0][name] for name in names]
        morph = yield from create_aligned_morph(morpher, truths[0], truths[1], preset)
        add_trials(group, preset, morph, names)
        if group == _FIRST_PHOTOS:
            add_trials(group, f"{preset}, JPEG {_JPEG_QUALITY}", _compress(morph), names)

    morpher = Morpher(model, 1)
    for group, (faces, group_pairs) in groups.items():
        for index, (name, face) in enumerate(faces.items()):
            yield Progress(f"{group}: bona fide", index, len(faces))
            add_trials(group, None, face, [name])
        for index, (a, b) in enumerate(group_pairs):
            for preset in presets:
                progress = Progress(f"{group}: morphs", index, len(group_pairs))
                try:
                    yield from run_subtask(progress, evaluate_pair(group, [a, b], preset))
                except NoFaceError as error:
                    skipped.append([f"{a} and {b}, {preset}", str(error)])
    tables = _create_tables(trials)
    tables += [ResultTable(title="Skipped", header=["Location", "Reason"], rows=skipped)] if skipped else []
    description = (
        f"De-morpher: {demorpher.name}, with {len(demorpher.subjects)} subjects. "
        f"Model: {model.name}. Matcher: {scorer.primary_matcher.name}."
    )
    conditions = tuple(
        stored.DemorphingCondition(
            group=group, attack=attack, method=method, trials=[trial.to_record() for trial in own]
        )
        for (group, attack, method), own in trials.items()
    )
    return TabularResults(title="De-morphing study", description=description, tables=tables, conditions=conditions)


def _read_faces(directory: Path, skipped: list[list[str]]) -> Task[tuple[dict[str, Face], dict[str, Face]]]:
    """Return each subject's first and second photo by name, and append the unusable photos to `skipped`."""
    subjects, faces = find_subjects(directory), (dict[str, Face](), dict[str, Face]())
    if len(subjects) > _MAX_SUBJECT_COUNT:
        raise InputError(f"{directory} holds {len(subjects)} subjects; the limit is {_MAX_SUBJECT_COUNT}.")
    for index, subject in enumerate(subjects):
        yield Progress("Reading photos", index, len(subjects))
        for by_name, path in zip(faces, (subject.photo, *subject.probes), strict=False):
            try:
                by_name[subject.name] = align_face(read_photo(path))
            except InputError as error:
                skipped.append([subject.name, str(error)])
    return faces


def _sample_pairs(names: Sequence[str], count: int) -> list[tuple[str, str]]:
    pairs = list(combinations(names, 2))
    return random.Random(0).sample(pairs, min(count, len(pairs)))


def _compress(face: Face) -> Face:
    buffer = io.BytesIO()
    face.image.save(buffer, "JPEG", quality=_JPEG_QUALITY)
    return align_face(read_photo(Image.open(buffer), "The morph"))


def _score_outputs(
    demorpher: Demorpher, scorer: Scorer, face: Face, outputs: Sequence[Array], names: list[str], truths: Sequence[Face]
) -> _Trial:
    images = [to_image(output) for output in outputs]
    if not images:
        return _Trial(names, [[False, False], [False, False]], 0.0, False)
    scores = [[scorer.compute_similarity(image, truth.image) or 0 for truth in truths] for image in images]
    return _Trial(
        names,
        [[score > scorer.primary_threshold for score in row] for row in scores[:: -1 if is_swapped(scores) else 1]],
        scorer.compute_similarity(images[0], images[1]) or 0,
        any(find_nearer_subjects(demorpher, scorer, face.image, images)),
    )


def _create_tables(trials: Mapping[tuple[str, str | None, str], Sequence[_Trial]]) -> list[ResultTable]:
    morph_rows, bona_fide_rows = [], []
    for (group, attack, method), own in trials.items():
        if attack is None:
            returned = fmean(trial.is_successful(0) for trial in own)
            nearer = fmean(trial.is_nearer_to_training_subject for trial in own) if group == _UNSEEN else None
            bona_fide_rows.append([group, method, str(len(own)), format_percent(returned), format_percent(nearer)])
            continue
        restored = [fmean(trial.is_successful(index) for trial in own) for index in (0, 1)]
        scores = ([-trial.output_similarity for trial in kind] for kind in (trials[group, None, method], own))
        rates = map(format_percent, [*restored, DetectionScores(*scores).compute_apcer(0.05)])
        morph_rows.append([group, attack, method, str(len(own)), *rates])
    morph_header = ["Subjects", "Morphs", "Method", "Pairs", "Subject 1 restored", "Subject 2 restored", "APCER"]
    bona_fide_header = [
        "Subjects",
        "Method",
        "Photos",
        "Both outputs match",
        "An output is nearer to a training subject",
    ]
    return [
        ResultTable(title="Restoration accuracy, %", header=morph_header, rows=morph_rows, note=_RESTORATION_NOTE),
        ResultTable(title="Bona fide photos, %", header=bona_fide_header, rows=bona_fide_rows),
    ]
