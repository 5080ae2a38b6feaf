"""The glossary dialog, and links to its entries.

docs/ is not installed with the package, so templates/glossary.md is a copy of docs/glossary.md; a test compares them.
"""

import re
from importlib.resources import files

import gradio as gr
from markupsafe import Markup, escape

from morphlab.ui.layout import Layout


def parse_glossary(markdown: str) -> dict[str, dict[str, str]]:
    """Return the meaning of each term, by section title. A section is a level-2 heading and a two-column table."""
    sections = (section.partition("\n") for section in markdown.split("\n## ")[1:])
    return {title: dict(re.findall(r"^\| (.+?) \| (.+) \|$", table, re.MULTILINE)[1:]) for title, _, table in sections}


GLOSSARY = parse_glossary((files("morphlab.ui") / "templates/glossary.md").read_text("utf-8"))
_TERMS = {term.lower(): term for section in GLOSSARY.values() for term in section}


def format_text(text: str) -> Markup:
    """Escape `text`, typeset subscripts as in x_T, and link each "[term]" or "[label|term]" to the glossary.

    Raises:
        KeyError: A term is not in the glossary.
    """

    def create_link(match: re.Match[str]) -> str:
        term = _TERMS[(match[2] or match[1]).lower()]
        return f'<button class="term" data-term="{term}" aria-haspopup="dialog">{match[1]}</button>'

    linked = re.sub(r"\[([^]|]+)(?:\|([^]]+))?]", create_link, escape(text))
    # The lookahead skips a symbol in a data-term attribute.
    return Markup(re.sub(r'\b([xN])_(\w)\b(?!")', r"\1<sub>\2</sub>", linked))


def add_glossary(layout: Layout) -> None:
    """Add the dialog, which static/glossary.js opens at the entry of a clicked term."""
    context = {"glossary": GLOSSARY, "format_text": format_text}
    gr.HTML(layout.services.renderer.render_block("glossary.html", "dialog", **context).html, elem_id="glossary-host")
