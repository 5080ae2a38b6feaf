import pytest

from morphlab.ui.components.glossary import GLOSSARY, format_text, parse_glossary

from helpers import PROJECT_ROOT


def test_page_has_the_entries_of_the_manual():
    markdown = (PROJECT_ROOT / "docs/glossary.md").read_text("utf-8")
    assert parse_glossary(markdown) == GLOSSARY, "Copy docs/glossary.md to morphlab/ui/templates/."
    assert sum(map(len, GLOSSARY.values())) == markdown.count("\n| ") - len(GLOSSARY)


def test_text_is_escaped_typeset_and_linked():
    assert format_text("<N_F> [noise|x_t]") == (
        '&lt;N<sub>F</sub>&gt; <button class="term" data-term="x_T" aria-haspopup="dialog">noise</button>'
    )
    with pytest.raises(KeyError, match="unknown"):
        format_text("[unknown]")
