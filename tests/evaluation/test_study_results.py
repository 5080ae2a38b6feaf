"""Reading results.json, and the views of the shipped London study."""

import json

import pytest

from morphlab import InputError
from morphlab.evaluation.study_records import DatasetRecord
from morphlab.evaluation.study_results import list_shipped_studies, read_study_results
from morphlab.evaluation.tradeoff import compute_tradeoff
from morphlab.experiments import paper
from morphlab.reporting.studies import create_report, create_tradeoff_plot, format_study_command, format_tradeoff

LONDON_STUDY_PATH = list_shipped_studies()["compact"]


@pytest.mark.parametrize(("model", "path"), list_shipped_studies().items())
def test_shipped_study_has_every_table_and_is_written_back_unchanged(model, path):
    report = create_report(read_study_results(path))
    assert report.results.model.name == model
    row_counts = {table.title.partition(",")[0]: len(table.rows) for table in report.tables}
    expected_counts = [len(table.rows) for table in paper.MMPMR_TABLES]
    assert [row_counts[f"Table {number}"] for number in ("II", "III", "V", "VI")] == expected_counts
    assert row_counts["Table IV"] == 12
    assert "is not the paper's network" in report.description
    assert report.data == json.loads(path.read_text())


def test_shipped_study_shows_no_command_that_needs_extra_files():
    command = format_study_command(read_study_results(LONDON_STUDY_PATH))
    assert command is None or command.startswith("morphlab study london --closest 250 --by gender --paper --model")


def test_figure_of_a_london_study_credits_the_photos():
    fields = {"layout": "", "subject_count": 2, "composite_count": 0, "skipped": [], "notes": [], "mismatches": []}
    for name in ("london", "class"):
        results = read_study_results(LONDON_STUDY_PATH).model_copy(
            update={"dataset": DatasetRecord(name=name, **fields)}
        )
        assert ("DeBruine & Jones" in create_report(results).figure().caption) == (name == "london")


def test_tradeoff_is_monotonic_and_agrees_with_the_reported_mmpmr():
    results = read_study_results(LONDON_STUDY_PATH)
    curves = compute_tradeoff(results, "dlib", ["turbo"], [0.3, 0.505, 0.8])
    assert curves["FMR"][0] > 0.01 > curves["FMR"][1] > curves["FMR"][2]
    assert curves["FNMR"][2] > curves["FNMR"][1]
    assert curves["MMPMR of turbo"][1] == pytest.approx(results.attacks["turbo"].matchers["dlib"].mmpmr, abs=0.02)
    assert format_tradeoff(results, 0.505)[2] == f"MMPMR of turbo {curves['MMPMR of turbo'][1]:.2%}"
    labels = [series.label for series in create_tradeoff_plot(results, 0.5).series]
    assert labels == ["FMR", "FNMR", "MMPMR of turbo", "MMPMR of landmark"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "newer"),
        ({"format": "x"}, "not a morphlab study-results file"),
        ({"attacks": 3}, "attacks must be"),
        ({"matchers": {"dlib": float("nan")}}, "matchers.dlib must be a finite number"),
        ({"matchers": {"arcface": 0.3}}, "matchers must have the same keys"),
        ({"pair_subjects": [["a", "b"]]}, "same length as pair_subjects"),
        ({"photos": {"dlib": {"same person": {"nan": 1}, "different people": {}}}}, "photos.dlib.same person"),
    ],
)
def test_invalid_results_name_the_field(changes, message, tmp_path):
    (tmp_path / "results.json").write_text(json.dumps(json.loads(LONDON_STUDY_PATH.read_text()) | changes))
    with pytest.raises(InputError, match=message):
        read_study_results(tmp_path)


@pytest.mark.parametrize("key", ["model", "precision", "matchers", "by", "pairs", "attacks", "photos", "round_trips"])
def test_missing_key_is_named(key, tmp_path):
    content = json.loads(LONDON_STUDY_PATH.read_text())
    del content[key]
    (tmp_path / "results.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=f"results.json is invalid: {key} is missing"):
        read_study_results(tmp_path)


def test_deeply_nested_results_are_rejected(tmp_path):
    (tmp_path / "results.json").write_text("[" * 10**6 + "]" * 10**6)
    with pytest.raises(InputError, match="nested"):
        read_study_results(tmp_path)
