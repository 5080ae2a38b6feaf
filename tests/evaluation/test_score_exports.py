"""The exports, parsed by the rules of ComputeMAP.py and mvr."""

import csv
import json
from collections import defaultdict

import pytest

from morphlab.evaluation.score_exports import write_exports
from morphlab.evaluation.study_records import MorphRecord, PairRecord
from morphlab.evaluation.study_results import aggregate_pairs

THRESHOLDS = {"first": 0.4, "second (resize)": 0.4, "uncalibrated": None}
# By morph, matcher, subject and probe. None, for an undetected face, is a non-match.
SCORES = [
    [[[0.7, 0.6], [0.5, 0.45]], [[0.6, 0.5], [0.5, 0.3]]],
    [[[0.8, 0.7], [0.4, 0.2]], [[0.5, 0.6], [0.45, 0.7]]],
    [[[0.9, 0.8], [None, None]], [[0.2, 0.3], [0.6, 0.7]]],
    [[[0.5, 0.1], [0.2, 0.6]], [[0.3, 0.1], [0.5, 0.5]]],
]


@pytest.fixture
def result(tmp_path):
    """The aggregated attack, whose scores are exported to `tmp_path`."""
    records = [
        PairRecord(
            location=f"line {number}",
            subjects=["Zoë;\t|", '"Ben"\n'],
            morphs={"noise 0.5": MorphRecord(scores=dict(zip(THRESHOLDS, [*scores, scores[0]], strict=True)))},
        )
        for number, scores in enumerate(SCORES)
    ]
    write_exports(tmp_path, [PairRecord(location="header", subjects=[], problem="Unreadable."), *records], THRESHOLDS)
    return aggregate_pairs(records, {"noise 0.5": None}, THRESHOLDS)["attacks"]["noise 0.5"]


def test_computemap_export_gives_the_reported_attack_potential(result, tmp_path):
    systems = json.loads((tmp_path / "thresholds.json").read_text())
    assert systems == {"first": [0.4, True], "second-resize": [0.4, True]}
    match_counts = defaultdict(lambda: defaultdict(dict))
    for name, (threshold, _) in systems.items():
        for line in (tmp_path / "noise-0.5" / f"{name}.txt").read_text("ascii").splitlines():
            morph, subject, *scores = line.split("\t")
            match_counts[morph][name][subject] = sum(float(score) > threshold for score in scores)
    minima = [[min(counts.values()) for counts in by_system.values()] for by_system in match_counts.values()]
    potential = [[sum(sum(n >= r for n in row) >= c for row in minima) / 4 for c in (1, 2)] for r in (1, 2)]
    assert potential == result.attack_potential == [[0.75, 0.25], [0.5, 0.0]]


def test_mvr_export_keeps_every_probe_and_gives_the_reported_mmpmr(result, tmp_path):
    scores = defaultdict(lambda: defaultdict(dict))
    with (tmp_path / "noise-0.5/first.csv").open(newline="") as file:
        for morph, subject, sample, score in csv.reader(file, delimiter=";", quotechar="|"):
            scores[morph][subject][sample] = float(score)
    assert list(scores["line 0"].values()) == [{"1": 0.7, "2": 0.6}, {"1": 0.5, "2": 0.45}]
    matches = [min(max(probes.values()) for probes in subjects.values()) > 0.4 for subjects in scores.values()]
    assert sum(matches) / 4 == result.matchers["first"].mmpmr == 0.5
    assert (result.matchers["first"].no_face_count, result.matchers["uncalibrated"].mmpmr) == (1, None)
