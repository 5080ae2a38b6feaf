import re

import pytest
from playwright.sync_api import expect

from morphlab.ui.components.lesson_plan import STEPS

from helpers import PROJECT_ROOT
from page_actions import click_button, expect_action, get_image, get_region, wait_until_idle


def test_manual_lists_every_step():
    rows = re.findall(
        r"^\| (\d+) to (\d+) \| (.+?) \|.*\| (.+) \|$", (PROJECT_ROOT / "docs/lesson.md").read_text(), re.M
    )
    assert [(int(end) - int(start), *texts) for start, end, *texts in rows] == [
        (step.minutes, step.title, step.question) for step in STEPS
    ]
    assert sum(step.minutes for step in STEPS) == 50


@pytest.mark.slow
def test_lesson_opens_each_view_and_hides_its_answer(open_page):
    page = open_page({"tab": "lesson"}, viewport={"width": 1366, "height": 768})
    lesson = page.get_by_role("region", name="Lesson")
    click_button(page, "Start the lesson")
    expect(get_region(page, "morph.scores")).to_contain_text("matches both subjects")
    expect(get_region(page, "morph.scores")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("tab", name="Compare")).to_be_hidden()
    for step in STEPS:
        expect(lesson.get_by_role("heading")).to_have_text(step.question)
        expect(page.locator(f"#{step.tab}-tab")).to_be_visible()
        expect(get_region(page, "message.page")).to_be_empty()
        answer = lesson.locator("details p")
        expect(answer).to_be_hidden()
        lesson.get_by_text("Answer", exact=True).click()
        expect(answer).to_be_in_viewport(ratio=1)
        assert ("morph.settings=average" in page.url) == (step.title == "Simpler morphs")
        if step.title == "Unlike faces":
            wait_until_idle(page)
            expect(get_region(page, "morph.scores").get_by_text("no match").first).to_be_visible()
            page.reload()
            expect(lesson.get_by_role("heading")).to_have_text(step.question)
        if step is not STEPS[-1]:
            with expect_action(page, wait=False):
                page.keyboard.press("PageDown")
    expect(lesson.get_by_role("button", name="Next")).to_be_disabled()
    click_button(page, "End the lesson")
    expect(get_image(page, "Photo of A")).to_be_visible()

    for name, answer_count in (("Hand-out", 0), ("Hand-out with answers", len(STEPS))):
        with page.expect_popup() as popup:
            page.get_by_role("link", name=name, exact=True).click()
        expect(popup.value.get_by_role("listitem")).to_contain_text([step.question for step in STEPS])
        expect(popup.value.locator("li p")).to_have_count(answer_count)
        assert len(re.findall(rb"/Type /Page\b", popup.value.pdf(format="A4"))) == 2
