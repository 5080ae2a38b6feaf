import re

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from morphlab.datasets.examples import SIMILAR_PAIRS
from morphlab.ui.components import questions

from page_actions import click_button, get_image, get_region, open_tab, read_image, wait_until_idle

pytestmark = pytest.mark.slow
QUERY = {"tab": "detect", "detect.view": "quiz"}
PHONE = {"width": 390, "height": 844}


@pytest.fixture(autouse=True)
def fixed_question(monkeypatch):
    """Every question shows the morph of the default pair, which other tests have cached."""

    class FixedRandom:
        randrange = staticmethod(lambda stop: 1)
        choice = staticmethod(lambda pairs: SIMILAR_PAIRS[0])
        sample = staticmethod(lambda names, count: names)

    monkeypatch.setattr(questions, "random", FixedRandom)


def test_quiz_hides_periphery_keeps_open_question_and_counts_answers(open_page):
    page = open_page(QUERY)
    quiz = get_region(page, "quiz.question")
    masked_image = read_image(page, "Passport photo")
    pixels = np.asarray(masked_image)
    assert all((border == questions.MASK_GRAY).all() for border in (pixels[:70], pixels[:, :35], pixels[:, -35:]))
    assert "settings" not in masked_image.info["morphlab"]
    expect(quiz).not_to_contain_text(re.compile("Woman|D-MAD"))
    open_tab(page, "Lesson")
    open_tab(page, "Detect")
    assert read_image(page, "Passport photo").tobytes() == masked_image.tobytes()

    click_button(page, "A morph")
    expect(quiz).to_contain_text("Correct. It is a morph of Woman 1 and Woman 6. 1 of 1 correct")
    expect(page.get_by_role("button", name="A morph", exact=True)).to_be_disabled()
    assert np.array_equal(np.asarray(read_image(page, "Passport photo"))[110:190, 100:156], pixels[110:190, 100:156])
    click_button(page, "Next question")
    expect(quiz.get_by_role("table")).to_have_count(0)
    click_button(page, "Bona fide")
    expect(quiz).to_contain_text(re.compile(r"Wrong\..* 1 of 2 correct"))


def test_room_votes_on_the_lecturers_question(open_page):
    lecturer = open_page(QUERY)
    click_button(lecturer, "Let the room vote")
    qr_code = np.asarray(read_image(lecturer, "QR code of the voting link").convert("L"))
    url = cv2.QRCodeDetector().detectAndDecode(qr_code)[0]
    expect(lecturer.get_by_role("link", name=url, exact=True)).to_be_visible()
    first, second = voters = [open_page(url=url, viewport=PHONE) for _ in range(2)]
    for voter in voters:
        assert read_image(voter, "Passport photo").tobytes() == read_image(lecturer, "Passport photo").tobytes()
        expect(voter.get_by_role("button", name="A morph")).to_be_in_viewport(ratio=1)
        expect(voter.get_by_role("button", name="Reveal")).to_have_count(0)
        click_button(voter, "A morph")
    click_button(second, "Bona fide")
    expect(second.get_by_text("Your vote: Bona fide")).to_be_visible()
    expect(get_region(lecturer, "room.count")).to_have_text("2 votes")
    expect(lecturer.get_by_text("1 of 2")).to_have_count(0)

    click_button(lecturer, "Reveal")
    for page, verdict in ((lecturer, "It is a morph"), (first, "Correct."), (second, "Wrong.")):
        expect(page.get_by_text(verdict)).to_be_visible()
        expect(page.get_by_text("1 of 2", exact=True)).to_have_count(2)
        expect(page.get_by_role("rowheader", name="by de-morphing")).to_be_visible()
        for name in SIMILAR_PAIRS[0]:
            expect(get_image(page, f"Contributor: {name}")).to_be_visible()
    expect(first.get_by_role("button", name="A morph")).to_have_count(0)

    click_button(lecturer, "Next question")
    expect(get_region(lecturer, "room.count")).to_have_text("0 votes")
    expect(first.get_by_role("button", name="A morph")).to_be_visible()
    wait_until_idle(first)
    click_button(lecturer, "End the vote")
    expect(first.get_by_role("alert")).to_contain_text(f"Room {url[-4:]} is not open")
