from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

from morphlab.evaluation.claims.verdicts import CLAIMS, evaluate_stored_study
from morphlab.evaluation.study_results import STUDY_RESULTS_FORMAT, read_study_results
from morphlab.ui.controller import ActionCall, SyncRequest

from helpers import EXAMPLES_DIRECTORY, PHOTO_A, get_example_path
from page_actions import (
    click_button,
    download_file,
    expand_accordion,
    expect_action,
    expect_current,
    get_command,
    get_region,
    open_tab,
    read_image,
    select_radio,
    set_slider,
    upload_with_button,
)
from study_fakes import write_study

pytestmark = pytest.mark.slow
OPEN_BUTTON = "Open a study's results.json"


@pytest.fixture(scope="module")
def studies_directory(tmp_path_factory):
    """A directory of shipped studies that holds one of the example subjects, with made-up scores."""
    directory, names = tmp_path_factory.mktemp("studies"), sorted(path.name for path in EXAMPLES_DIRECTORY.glob("*/"))
    results = evaluate_stored_study(write_study(directory / "run", {"average": -0.1}, names, "compact"))
    STUDY_RESULTS_FORMAT.write(directory / "compact.json", results.to_dict())
    return directory


@pytest.fixture
def shipped_results(studies_directory, monkeypatch):
    monkeypatch.setattr("morphlab.evaluation.study_results.SHIPPED_STUDIES_DIRECTORY", studies_directory)
    return read_study_results(studies_directory / "compact.json")


def test_claim_shows_its_verdict_and_opens_its_tab_on_its_typical_pair(open_page, shipped_results):
    page = open_page({"tab": "study"})
    expect(get_region(page, "study_claims.table").get_by_role("rowheader")).to_have_count(len(CLAIMS))
    expect(page.get_by_role("row", name="Equations 9 and 11")).to_contain_text("They are one formula.")
    row = page.get_by_role("row", name="Landmark morphs do better")
    expect(row).to_contain_text("+1.2 to +2.2 points")
    row.get_by_text("cannot be tested with this model").click()
    expect(row.get_by_text("It needs 20 subjects; the study has 14.")).to_be_visible()

    click_button(page, "Landmark morphs do better than DiM-A", wait=False)
    expect(page.get_by_role("tab", name="Compare")).to_have_attribute("aria-selected", "true")
    expect(page.locator("#left-settings").get_by_role("radio", name="landmark")).to_be_checked()
    expect(page.locator("#right-settings").get_by_role("radio", name="dim-a")).to_be_checked()
    query = dict(parse_qsl(urlsplit(page.url).query))
    typical_subjects = next(claim for claim in shipped_results.claims if claim.name == "landmark").ours.typical_subjects
    assert (query.get("a", "Woman 1"), query.get("b", "Woman 6")) == typical_subjects
    page.go_back()
    expect(row).to_be_visible()


def test_every_claim_opens_its_tab_without_an_error(server, shipped_results, monkeypatch):
    monkeypatch.setattr("morphlab.ui.jobs.Job.start", lambda *_, **__: None)
    visitor_id = server.synchronize(SyncRequest())["visitor"]
    for name, claim in CLAIMS.items():
        actions = [ActionCall(name="study.open_claim", value=name)]
        server.synchronize(SyncRequest(visitor=visitor_id, batch=name, actions=actions))
        visitor = server.get_visitor(visitor_id)
        assert (visitor.state.tab, visitor.message) == (claim.demonstration.tab, None), name
        assert [job.input_error for job in visitor.jobs.values() if job.input_error] == [], name


def test_score_and_histogram_bar_show_the_faces_behind_them(open_page, shipped_results, lab):
    page = open_page({"tab": "study", "study.view": "scores", "study.attack": "landmark"})
    rate, faces = shipped_results.attacks["average"].matchers["dlib"], get_region(page, "study_faces.pair")
    with expect_action(page):
        page.get_by_role("button", name=f"average {rate.mmpmr:.1%}").click()
    expect(faces).to_contain_text(f"lower similarity {sorted(rate.pair_scores)[45]:.3f} one of 91")

    pairs = sorted(zip(rate.pair_scores, shipped_results.pair_subjects, strict=True))
    pairs = [subjects for score, subjects in pairs if 0.48 < score <= 0.5]
    click_button(page, f"Similarity 0.480 to 0.500: {len(pairs)}")
    click_button(page, "Another pair")
    subjects = pairs[(len(pairs) // 2 + 1) % len(pairs)]
    expect(faces).to_contain_text(" and ".join(subjects))
    expected = lab.morph(*map(get_example_path, subjects), "average").image
    assert read_image(page, "Morph, recomputed").tobytes() == expected.tobytes()


def test_study_of_subjects_that_the_server_lacks_says_so(open_page, tmp_path):
    results = evaluate_stored_study(write_study(tmp_path, {}, ["x", "y"], "compact"))
    STUDY_RESULTS_FORMAT.write(tmp_path / "results.json", results.to_dict())
    page = open_page({"tab": "study", "study.view": "scores"})
    expand_accordion(page, "Run a small study")
    upload_with_button(page, OPEN_BUTTON, tmp_path / "results.json")
    expect(get_region(page, "study_faces.pair")).to_contain_text("does not have the photos")
    open_tab(page, "Claims")
    click_button(page, "Landmark morphs do better than DiM-A", wait=False)
    expect(page.get_by_text("does not have the study's typical subjects (x, y)")).to_be_visible()


def test_study_moves_threshold_runs_survives_cancel_and_reopens(open_page, tmp_path):
    page = open_page(
        {"tab": "study", "study.view": "threshold", "study.model": "compact", "study.presets": '["average"]'}
    )
    set_slider(page, "Threshold", 0.9)
    expect(get_region(page, "study_tradeoff.plot")).to_contain_text("MMPMR of turbo 0.00%")
    open_tab(page, "Report")
    report = get_region(page, "study_report.report")
    expect(report).to_contain_text("Table II, the sampler")

    expand_accordion(page, "Run a small study")
    set_slider(page, "Closest pairs", 2)
    click_button(page, "Run the study")
    expect(report).to_contain_text("2 pairs scored")
    assert get_command(page, "study_report").startswith("morphlab study examples --closest 2 --settings average ")
    assert "composites" in download_file(page, "report.html", tmp_path).read_text()
    results_path = download_file(page, "results.json", tmp_path)

    set_slider(page, "Closest pairs", 30)
    page.get_by_role("checkbox", name="dim-a").check()
    click_button(page, "Run the study", wait=False)
    click_button(page, "Cancel")
    expect(report).to_contain_text("2 pairs scored")
    expect_current(page, "study_report.report")

    results_path.write_text(results_path.read_text().replace('"average": {', '"<img src=x>": {'))
    upload_with_button(page, OPEN_BUTTON, results_path)
    expect(page.get_by_role("rowheader", name="<img src=x>").first).to_be_visible()
    upload_with_button(page, OPEN_BUTTON, PHOTO_A)
    expect(page.get_by_role("alert")).to_contain_text(PHOTO_A.name)
    select_radio(page, "Saved: London set")
    expect(report).to_contain_text("Table II, the sampler")
