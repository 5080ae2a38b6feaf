"""The Study tab's bars: each attack's MMPMR, the histogram of one attack's scores, and the pairs behind a bar."""

import math
from collections import Counter
from dataclasses import dataclass

from morphlab.evaluation.study_results import MatcherResult
from morphlab.experiments.generation import generate_morph
from morphlab.experiments.requests import MorphRequest, PairInput
from morphlab.morphing.settings import Settings
from morphlab.reporting.figure import Panel
from morphlab.reporting.panels import create_face_panel, surround_with_faces
from morphlab.tasks import Task
from morphlab.ui.components.studies import Study
from morphlab.ui.visitor import Visitor

BIN_WIDTH = 0.02


@dataclass(frozen=True)
class Selection:
    """The pairs of one attack, or of one bin of its scores, by the study's first matcher.

    Attributes:
        study: The study.
        attack: A key of the study's attacks.
        bin_index: The bin, or None for all pairs.
        offset: How many pairs after the median one the displayed pair is, in order of score.
    """

    study: Study
    attack: str
    bin_index: int | None
    offset: int

    @property
    def matcher(self) -> str:
        """The name of the first matcher."""
        return next(iter(self.study.results.matchers))

    @property
    def threshold(self) -> float | None:
        """The first matcher's threshold, or None if it is not calibrated."""
        return self.study.results.matchers[self.matcher]

    @property
    def attacks(self) -> dict[str, MatcherResult]:
        """Each attack's results, by name."""
        return {name: attack.matchers[self.matcher] for name, attack in self.study.results.attacks.items()}

    def get_upper_edge(self, bin_index: int) -> float:
        """Return the highest score of a bin. Bin 0 ends at the threshold, so that no bin has both outcomes."""
        return (self.threshold or 0) + bin_index * BIN_WIDTH

    def count_bins(self) -> dict[int, int]:
        """Return the number of pairs in each bin, from the lowest occupied one to the highest."""
        counts = Counter(self._get_bin_index(score) for score, _ in self._list_scores())
        return {index: counts[index] for index in range(min(counts, default=0), max(counts, default=-1) + 1)}

    def list_pairs(self) -> list[tuple[float, tuple[str, str]]]:
        """Return the score and the subjects of each selected pair, starting with the displayed one."""
        pairs = sorted(pair for pair in self._list_scores() if self.bin_index in (None, self._get_bin_index(pair[0])))
        start = (len(pairs) // 2 + self.offset) % max(1, len(pairs))
        return pairs[start:] + pairs[:start]

    def _list_scores(self) -> list[tuple[float, tuple[str, str]]]:
        pairs = zip(self.attacks[self.attack].pair_scores, self.study.results.pair_subjects, strict=True)
        return [(score, subjects) for score, subjects in pairs if score is not None]

    def _get_bin_index(self, score: float) -> int:
        # The limits bound the number of bars for any file.
        return math.ceil(max(-2.0, min(2.0, score - (self.threshold or 0))) / BIN_WIDTH)


def run_pair_morph(visitor: Visitor, selection: Selection) -> Task[tuple[Selection, list[Panel]]]:
    """Return `selection`, and those of its displayed pair's photos and recomputed morph that are available."""
    pair = _load_pair(visitor, selection)
    if not (request := pair and _create_morph_request(visitor, selection, pair)):
        return selection, [create_face_panel("A", pair.a), create_face_panel("B", pair.b)] if pair else []
    morph = yield from generate_morph(request, visitor.lab.get_morpher(request.model), visitor.lab.scorer)
    return selection, surround_with_faces(request.pair, Panel(morph.image, "Morph, recomputed"))


def estimate_pair_seconds(visitor: Visitor, selection: Selection) -> float | None:
    """Return the duration of `run_pair_morph` if the study's model is slow on this device, and otherwise None."""
    pair = _load_pair(visitor, selection)
    request = pair and _create_morph_request(visitor, selection, pair)
    return visitor.lab.estimate_seconds(request) if request else None


def _load_pair(visitor: Visitor, selection: Selection) -> PairInput | None:
    pairs = selection.list_pairs()
    if not (names := pairs and selection.study.find_subjects(visitor.services, pairs[0][1])):
        return None
    a, b = (visitor.services.subjects.load_subject(name).create_inputs("A")[0] for name in names)
    return PairInput(a=a, b=b)


def _create_morph_request(visitor: Visitor, selection: Selection, pair: PairInput) -> MorphRequest | None:
    model, values = (
        selection.study.find_model(visitor.services),
        selection.study.results.attacks[selection.attack].settings,
    )
    if not (model and values):
        return None
    return MorphRequest(model=visitor.services.models[model], pair=pair, settings=Settings(**values))
