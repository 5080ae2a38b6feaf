"""Evaluates reference-based de-morphing: does the output match the hidden subject, and no longer the known one?"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from morphlab.datasets.index import SubjectIndex
from morphlab.datasets.pairs import PairEntry, read_pair_list
from morphlab.demorphing.reference import ReferenceDemorpher
from morphlab.errors import InputError
from morphlab.evaluation.demorphing import create_aligned_morph
from morphlab.evaluation.tabular_results import ResultTable, TabularResults, format_percent
from morphlab.faces.face import align_face
from morphlab.faces.frame import to_image
from morphlab.io.photos import read_photo
from morphlab.models.model import Model
from morphlab.morphing.morpher import Morpher
from morphlab.recognition.scorer import Scorer
from morphlab.tasks import Progress, Task, run_subtask
from morphlab.validation import check_integer


def evaluate_reference_demorphing(
    model: Model, scorer: Scorer, directory: Path, pair_list: Path, every: int, presets: Sequence[str]
) -> Task[TabularResults]:
    """De-morph each pair's morph with the first subject's probe as the reference.

    Args:
        model: Makes the morphs, and de-morphs them.
        scorer: Its primary matcher decides each match.
        directory: The subjects, each with two photos.
        pair_list: The pairs. An unusable row is reported and skipped.
        every: Only every `every`-th pair is used.
        presets: The presets with which the morphs are made.

    Returns:
        The match rates of the outputs, and of the morphs themselves as the baseline.
    """
    entries = read_pair_list(pair_list, SubjectIndex(directory))[:: check_integer("every", every, 1, 10**6)]
    morpher, demorpher = Morpher(model, 1), ReferenceDemorpher(model)

    def evaluate_pair(entry: PairEntry) -> Task[dict[str, list[bool]]]:
        if entry.problem or not all(subject.probes for subject in entry.subjects):
            raise InputError(entry.problem or "Both subjects need a probe photo.")
        a, reference, b, probe = (
            align_face(read_photo(path)) for subject in entry.subjects for path in (subject.photo, subject.probes[0])
        )
        images = {}
        for preset in presets:
            morph = yield from create_aligned_morph(morpher, a, b, preset)
            images[f"{preset}, the morph itself"] = morph.image
            images[f"{preset}, de-morphed"] = to_image((yield from demorpher.recover(morph, reference)))
        return {
            label: [
                (scorer.compute_similarity(image, face.image) or 0) > scorer.primary_threshold
                for face in (probe, reference, a)
            ]
            for label, image in images.items()
        }

    matches, skipped = defaultdict(list), []
    for index, entry in enumerate(entries):
        try:
            outcome = yield from run_subtask(Progress("De-morphing", index, len(entries)), evaluate_pair(entry))
        except InputError as error:
            skipped.append([entry.location, str(error)])
            continue
        for label, (matches_hidden, *matches_known) in outcome.items():
            matches[label].append(np.logical_and.accumulate([matches_hidden, *np.logical_not(matches_known)]))
    header = [
        "Morph, output",
        "Matches the hidden subject",
        "and not the reference",
        "nor that subject's morphed photo",
    ]
    rows = [[label, *map(format_percent, np.mean(outcomes, axis=0))] for label, outcomes in matches.items()]
    tables = [ResultTable(title="De-morphing with a reference, %", header=header, rows=rows)]
    tables += [ResultTable(title="Skipped", header=["Location", "Reason"], rows=skipped)] if skipped else []
    description = (
        f"{len(entries) - len(skipped)} pairs, {len(skipped)} skipped. "
        f"Model: {model.name}. Matcher: {scorer.primary_matcher.name}."
    )
    return TabularResults(title="De-morphing study, with a reference", description=description, tables=tables)
