import json
import shlex
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from morphlab import InputError
from morphlab.experiments.requests import EXAMPLES_CREDIT, CompareRequest, PairInput
from morphlab.reporting.figure import Figure, Panel, Plot, Series
from morphlab.reporting.table import Table
from morphlab.reporting.views import create_figure
from morphlab.tasks import run_to_completion

from helpers import PHOTO_A, PHOTO_B, load_image, run_cli

SPECIAL_TEXT = r"<b>[red]$\broken{$"


@pytest.fixture
def figure(lab):
    plot = Plot(SPECIAL_TEXT, "x", "y", [Series(SPECIAL_TEXT, [1, 2], [1, None])])
    return Figure("The caption.", [[Panel(lab.load_face(PHOTO_A).image, SPECIAL_TEXT), None, None]], [plot])


def read_width_in_inches(path):
    with Image.open(path) as image:
        return image.width / image.info["dpi"][0]


def test_png_is_lossless_and_one_or_two_columns_wide(figure, tmp_path):
    figure.save(tmp_path / "narrow.png")
    panel = figure.rows[0][0]
    # At 300 dpi or more, each pixel of a panel covers 2 x 2 pixels.
    expected = panel.image.resize((512, 512), Image.Resampling.NEAREST)
    assert load_image(tmp_path / "narrow.png").crop((16, 16, 528, 528)).tobytes() == expected.tobytes()
    assert read_width_in_inches(tmp_path / "narrow.png") == pytest.approx(3.5, abs=0.01)
    Figure("", [[panel] * 18]).save(tmp_path / "wide.png")
    assert read_width_in_inches(tmp_path / "wide.png") == pytest.approx(7, abs=0.01)


def test_pdf_embeds_truetype_fonts(figure, tmp_path):
    figure.save(tmp_path / "figure.pdf")
    content = (tmp_path / "figure.pdf").read_bytes()
    assert b"/FontFile2" in content
    assert b"/Type3" not in content


@pytest.mark.parametrize("with_caption", [True, False])
def test_svg_has_editable_text_and_an_optional_caption(figure, tmp_path, with_caption):
    figure.save(tmp_path / "figure.svg", with_caption)
    text = "".join(ElementTree.parse(tmp_path / "figure.svg").getroot().itertext())
    assert SPECIAL_TEXT in text
    assert "Synthetic image" in text
    assert (figure.caption in text) == with_caption


def test_command_prints_a_separate_caption_instead_of_drawing_it(tmp_path, capsys):
    arguments = ["compare", PHOTO_A, PHOTO_B, "--settings", "average", "--morph", PHOTO_A, "-o", tmp_path / "f.svg"]
    assert run_cli(*arguments, "--separate-caption", "--json") == 0
    assert json.loads(capsys.readouterr().out)["caption"].startswith("Morph of A and B.")
    text = "".join(ElementTree.parse(tmp_path / "f.svg").getroot().itertext())
    assert "Another tool's morph" in text
    assert "Morph of A and B." not in text


def test_unsupported_suffix_is_rejected(figure, tmp_path):
    with pytest.raises(InputError, match=r"\.png, \.pdf or \.svg"):
        figure.save(tmp_path / "figure.jpg")


def test_user_text_is_escaped_in_html_and_verbatim_in_plain_text(figure):
    table = Table(SPECIAL_TEXT, [SPECIAL_TEXT, "Value"], [[SPECIAL_TEXT, "1"], ["x", "2"]], SPECIAL_TEXT)
    assert "<b>" not in figure.plots[0].to_svg() + table.to_html()
    assert table.to_html().count("&lt;b&gt;") == str(table).count(SPECIAL_TEXT) == 4
    _, header, first, second, _ = str(table).splitlines()
    assert header.index("Value") == first.index("1") == second.index("2")


def test_comparison_figure_aligns_differences_and_names_subjects_threshold_and_credit(lab):
    a, b = (lab.load_input(photo, name=photo.parent.name, credit=EXAMPLES_CREDIT) for photo in (PHOTO_A, PHOTO_B))
    settings = tuple(lab.create_settings(preset) for preset in ("turbo", "landmark"))
    request = CompareRequest(model="compact", pair=PairInput(a=a, b=b), settings=settings, gain=4)
    figure = create_figure(run_to_completion(lab.run(request)))
    top, bottom = figure.rows
    assert [panel.label.splitlines()[0] for panel in top] == [
        "A: Man 1",
        "turbo, registered and composited",
        "landmark",
        "No diffusion: registered and composited",
        "B: Man 7",
    ]
    for column in (2, 3):
        difference = np.asarray(top[column].image, float) - np.asarray(top[1].image)
        assert np.array_equal(bottom[column].image, (128 + 4 * difference).clip(0, 255))
    assert f"threshold {lab.scorer.primary_threshold:.3f}" in figure.caption
    assert figure.caption.count(EXAMPLES_CREDIT) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "key"),
    [
        ("compare A B --settings turbo turbo,solver=unipc --figure f.pdf", "against_first"),
        ("noise A B --level 0.3 --steps 2 -o m.png --figure f.png", "scores"),
        ("reconstruct A -o m.png --figure f.svg", "mse"),
        ("reconstruct A --table 2 3 --steps 2 --figure f.pdf", "results"),
        ("sweep blend A B --frames 3 --preset landmark --animation m.gif -o f.png", "both_match"),
        ("sweep time A B -o f.png", "frames"),
    ],
)
def test_command_writes_its_figure(command, key, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    arguments = [{"A": "example:Man 1", "B": PHOTO_B}.get(word, word) for word in shlex.split(command)]
    assert run_cli(*arguments, "--json") == 0
    assert key in json.loads(capsys.readouterr().out)
    assert {path.name for path in tmp_path.iterdir()} == {word for word in command.split() if word[:2] in ("f.", "m.")}
    assert b"Synthetic image" in next(tmp_path.glob("f.*")).read_bytes()
