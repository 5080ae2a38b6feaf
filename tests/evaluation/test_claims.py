"""The verdicts on the papers' claims, from studies whose true effects are known."""

import json
import shutil
from pathlib import Path

import pytest

from morphlab import InputError
from morphlab.evaluation import demorphing_trials as trials
from morphlab.evaluation.claims.results import Verdict
from morphlab.evaluation.claims.verdicts import CLAIMS, evaluate_stored_study
from morphlab.evaluation.study_results import read_study_results
from morphlab.evaluation.tabular_results import TABULAR_RESULTS_FORMAT, TabularResults
from morphlab.metrics import bootstrap

from helpers import run_cli
from study_fakes import SUBJECT_NAMES, write_study

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "compatibility/fixtures/studies/paper"
# Against the default MMPMR of 75%, an offset of -0.1 loses 25 points, and -0.02 loses 5, which is the margin.
SCORE_OFFSETS = {
    "noise 1": -0.29,
    "DiffAE 250 + DPM++ 2M 20": -0.1,
    "fast-dim-ode": -0.02,
    "dim-c": -0.1,
    "landmark": -0.1,
}
SUCCESS_RATES = {trials.DEMORPHER: 1, trials.GALLERY_LOOKUP: 1, trials.INPUT_TWICE: 0}


@pytest.fixture(scope="module", autouse=True)
def reduced_resample_count():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(bootstrap, "RESAMPLE_COUNT", 200)
        yield


@pytest.fixture(scope="module")
def study_directory(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"), SCORE_OFFSETS, SUBJECT_NAMES[:30])


@pytest.fixture(scope="module")
def claims(study_directory):
    return evaluate(study_directory)


def evaluate(*directories):
    return {result.name: result for result in evaluate_stored_study(*directories).claims}


def write_demorphing_results(path, pair_count):
    """Write results in which only training subjects are restored, by the de-morpher and by the lookup."""
    conditions = [
        trials.DemorphingCondition(
            group=group,
            attack=attack,
            method=method,
            trials=[
                trials.DemorphingTrial(
                    subjects=[f"a{index}", f"b{index}"] if attack else [f"a{index}"],
                    success_rate=rate * (group == trials.TRAINING_SUBJECTS),
                    output_similarity=0.3 if attack else 0.9,
                )
                for index in range(pair_count)
            ],
        )
        for group in (trials.TRAINING_SUBJECTS, trials.UNSEEN_SUBJECTS)
        for attack in (None, "landmark", "turbo")
        for method, rate in SUCCESS_RATES.items()
    ]
    TABULAR_RESULTS_FORMAT.write(
        path, TabularResults(title="", description="", tables=[], conditions=conditions).to_dict()
    )
    return path


@pytest.mark.parametrize(
    ("name", "verdict", "reason"),
    [
        ("sampler-50", Verdict.REPRODUCED, "supports"),
        ("sampler-20", Verdict.NOT_REPRODUCED, "contradicts"),
        ("encoder-100", Verdict.UNTESTABLE, "contains the bound"),
        ("encoder-nfe", Verdict.NOT_REPRODUCED, "contradicts"),
        ("reconstruction-ddim", Verdict.REPRODUCED, "supports"),
        ("reconstruction-dpm", Verdict.REPRODUCED, "supports"),
        ("sharpness", Verdict.NOT_REPRODUCED, "contradicts"),
        ("white-noise", Verdict.REPRODUCED, "supports"),
        ("noise-level", Verdict.REPRODUCED, "supports"),
        ("pre-morph", Verdict.REPRODUCED, "supports"),
        ("landmark", Verdict.NOT_REPRODUCED, "contradicts"),
        ("attack-potential", Verdict.UNTESTABLE, "the paper's network"),
        ("gan", Verdict.UNTESTABLE, "no GAN"),
        ("lookup", Verdict.UNTESTABLE, "assess demorpher"),
    ],
)
def test_verdict_follows_the_true_effect(claims, name, verdict, reason):
    assert claims[name].verdict is verdict
    assert reason in claims[name].reason


def test_equations_9_and_11_agree_to_rounding_while_an_altered_one_does_not(claims):
    assert claims["equations"].verdict is Verdict.NOT_REPRODUCED
    assert claims["equations"].ours.value < 1e-14 < 1e-6 < claims["equations"].control.value


def test_estimate_is_the_difference_of_the_reported_rates_and_names_a_median_pair(claims, study_directory):
    results, ours = read_study_results(study_directory), claims["pre-morph"].ours
    dim_a, dim_c = (results.attacks[name].matchers["dlib"] for name in ("dim-a", "dim-c"))
    assert ours.value == pytest.approx(100 * (dim_a.mmpmr - dim_c.mmpmr))
    assert ours.interval[0] < ours.value < ours.interval[1]
    assert (ours.sample_count, ours.subject_count) == (435, 30)
    typical_score = dim_a.pair_scores[results.pair_subjects.index(ours.typical_subjects)]
    assert typical_score == pytest.approx(sorted(dim_a.pair_scores)[217], abs=0.001)


def test_equivalence_needs_a_control_and_claims_about_z_need_a_learned_z(tmp_path):
    claims = evaluate(write_study(tmp_path, {}, SUBJECT_NAMES[:20], "compact", z_is_thumbnail=True))
    assert {claims[name].verdict for name in ("sampler-50", "white-noise", "pre-morph")} == {Verdict.UNTESTABLE}
    assert "control" in claims["sampler-50"].reason
    assert "thumbnail" in claims["white-noise"].reason


def test_too_few_subjects_give_no_measured_verdict(tmp_path):
    claims = evaluate(write_study(tmp_path, SCORE_OFFSETS | {"fast-dim": -1}, SUBJECT_NAMES[:4]))
    decided = [name for name, result in claims.items() if result.verdict is not Verdict.UNTESTABLE]
    assert decided == ["encoder-nfe", "equations"]
    assert claims["white-noise"].ours is None  # The ratio's denominator is 0.


def test_lookup_refutes_the_protocol_only_with_enough_pairs(tmp_path):
    study = write_study(tmp_path / "study", {}, SUBJECT_NAMES[:2])
    claims = evaluate(study, write_demorphing_results(tmp_path / "large.json", 100))
    reproduced = ("restoration-landmark", "restoration-diffusion", "bona-fide", "demorphing-detection")
    assert {claims[name].verdict for name in reproduced} == {Verdict.REPRODUCED}
    assert {claims[name].verdict for name in ("lookup", "unseen-subjects")} == {Verdict.NOT_REPRODUCED}
    assert (claims["lookup"].ours.interval, claims["lookup"].control.value) == ((97, 100), 0)
    claims = evaluate(study, write_demorphing_results(tmp_path / "small.json", 20))
    assert claims["lookup"].verdict is Verdict.UNTESTABLE


def test_command_writes_the_verdicts_of_a_released_study_without_a_model(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("morphlab.lab.Lab.__init__", None)
    study = shutil.copytree(FIXTURE_DIRECTORY, tmp_path / "study")
    assert run_cli("claims", study, "-o", tmp_path / "shipped.json") == 0
    assert "They are one formula." in capsys.readouterr().out
    results = read_study_results(tmp_path / "shipped.json")
    assert [result.name for result in results.claims] == list(CLAIMS)
    assert len(results.attacks["turbo"].matchers["dlib"].pair_scores) == len(results.pair_subjects) == 1
    assert json.loads((tmp_path / "shipped.json").read_text())["version"] == 1


def test_incomplete_inputs_are_rejected(tmp_path):
    study = write_study(tmp_path / "study", {}, SUBJECT_NAMES[:3])
    TABULAR_RESULTS_FORMAT.write(tmp_path / "results.json", {"title": "", "description": "", "tables": []})
    with pytest.raises(InputError, match="no key `conditions`"):
        evaluate(study, tmp_path)
    (study / "pairs/000001.json").unlink()
    with pytest.raises(InputError, match=r"records of the 3 pairs .* found 2"):
        evaluate(study)
