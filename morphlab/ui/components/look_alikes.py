"""Searches the server's real subjects for look-alikes whose morph is a working attack."""

import itertools
import random
from collections.abc import Iterable
from contextlib import suppress

from morphlab.errors import InputError
from morphlab.experiments.requests import MorphRequest, PairInput
from morphlab.lab import Lab
from morphlab.models.registry import get_default_model
from morphlab.recognition.scorer import Score
from morphlab.tasks import Progress, Task, run_subtask
from morphlab.ui.subjects import SubjectCatalog, SubjectFaces

_SAMPLE_SIZE = 12
_MAX_TRIED_PAIRS = 4
_MAX_SAMPLES = 4


def is_working_attack(scores: Iterable[Score]) -> bool:
    """Return whether `scores` has a verdict, and every verdict is a match."""
    return {score.match for score in scores} - {None} == {True}


def create_attack_request(lab: Lab, a: SubjectFaces, b: SubjectFaces) -> MorphRequest:
    """Return the request for the default morph of `a` and `b`, on the model that is fast on a CPU."""
    (photo_a, probe_a), (photo_b, probe_b) = a.create_inputs("A"), b.create_inputs("B")
    pair, model = PairInput(a=photo_a, b=photo_b, probe_a=probe_a, probe_b=probe_b), get_default_model("cpu")
    return MorphRequest(model=model, pair=pair, settings=lab.create_settings(model=model))


def sample_look_alikes(lab: Lab, catalog: SubjectCatalog, seed: int | None = None) -> Task[list[SubjectFaces]]:
    """Sample real subjects that the S-MAD detector was not trained on. A `seed` makes the sample repeatable.

    Returns:
        The sample, or an empty list if fewer than 3 such subjects are usable. It starts with the most similar pair
        whose morph matches both subjects, or with the most similar pair if none of `_MAX_TRIED_PAIRS` does.
    """
    trained_names, scorer = lab.get_detector().subjects, lab.scorer
    names = [name for name, subject in catalog.list_real_subjects().items() if subject.name not in trained_names]
    sample: list[SubjectFaces] = []
    for name in random.Random(seed).sample(names, min(len(names), _SAMPLE_SIZE)):
        yield Progress("Searching", 0, 1)
        with suppress(InputError):
            sample.append(catalog.load_subject(name))
            scorer.get_embedding(scorer.primary_matcher, sample[-1].face.image)
    if len(sample) < 3:
        return []
    pairs = sorted(
        itertools.combinations(sample, 2),
        key=lambda pair: -(scorer.compute_similarity(pair[0].face.image, pair[1].face.image) or 0),
    )
    for pair in pairs[:_MAX_TRIED_PAIRS]:
        if is_working_attack((yield from lab.run(create_attack_request(lab, *pair))).scores):
            break
    else:
        pair = pairs[0]
    return [*pair, *(subject for subject in sample if subject.name not in (pair[0].name, pair[1].name))]


class AttackFinder:
    """Finds one pair of real look-alikes for all visitors, and searches again only when the subjects change."""

    def __init__(self, lab: Lab, catalog: SubjectCatalog) -> None:
        self._lab, self._catalog = lab, catalog
        self._pairs: dict[tuple[str, ...], PairInput | None] = {}  # by the catalog's names

    @property
    def has_failed(self) -> bool:
        """Whether the last search found no pair."""
        return None in self._pairs.values()

    def find_pair(self) -> Task[PairInput | None]:
        """Return a pair whose default morph matches both subjects, or None if `_MAX_SAMPLES` samples have none."""
        names = tuple(self._catalog.names)
        if names not in self._pairs:
            self._pairs = {names: (yield from run_subtask(Progress("Finding look-alikes", 0, 1), self._search()))}
        return self._pairs[names]

    def _search(self) -> Task[PairInput | None]:
        for seed in range(_MAX_SAMPLES):
            if sample := (yield from sample_look_alikes(self._lab, self._catalog, seed)):
                request = create_attack_request(self._lab, *sample[:2])
                if is_working_attack((yield from self._lab.run(request)).scores):
                    return request.pair
        return None
