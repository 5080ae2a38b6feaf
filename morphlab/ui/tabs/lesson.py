"""The Lesson tab, and the panel that leads through the other tabs while a lesson runs."""

from functools import cache
from itertools import accumulate, pairwise
from typing import Annotated, Any

from morphlab.ui.components.glossary import GLOSSARY, format_text
from morphlab.ui.components.lesson_plan import STEPS
from morphlab.ui.layout import Action, Layout, TabSpec
from morphlab.ui.rendering import Fragment
from morphlab.ui.state import TabOptions
from morphlab.ui.visitor import Visitor
from morphlab.validation import Range

_OPTION_PATHS = {path for step in STEPS for path in step.options}
_TIME_SPANS = [f"{start} to {end}" for start, end in pairwise(accumulate((step.minutes for step in STEPS), initial=0))]


class LessonOptions(TabOptions):
    """`step` is the number of the current step, from 1, or 0 outside a lesson."""

    step: Annotated[int, Range(0, len(STEPS))] = 0


def add_lesson_panel(layout: Layout) -> None:
    """Add the current step. While it is displayed, static/lesson.css applies the projector layout."""
    layout.actions["lesson.step"] = Action(_open_step)
    layout.add_region(
        "lesson.panel",
        lambda visitor: _render(layout, "panel", number=visitor.state.get_options(LessonOptions).step),
        elem_id="lesson-panel",
    )


def _open_step(visitor: Visitor, value: object) -> None:
    visitor.set_value("lesson.step", value)
    number = visitor.state.get_options(LessonOptions).step
    if not number:
        visitor.set_value("tab", "lesson")
        return
    step = STEPS[number - 1]
    for path in _OPTION_PATHS:
        tab, _, field = path.partition(".")
        visitor.set_value(path, step.options.get(path, type(visitor.state.options[tab]).model_fields[field].default))
    visitor.set_subjects(step.pair)
    visitor.set_value("tab", step.tab)


def _render(layout: Layout, block: str, **context: Any) -> Fragment:
    return layout.services.renderer.render_block(
        "lesson.html", block, steps=STEPS, time_spans=_TIME_SPANS, format_text=format_text, **context
    )


def _build(layout: Layout) -> None:
    # The cached fragment keeps the hand-outs' URLs valid.
    @cache
    def render_plan() -> Fragment:
        urls = [
            layout.services.renderer.files.add_content(
                "hand-out.html", _render(layout, "handout", has_answers=has_answers, glossary=GLOSSARY).html.encode()
            )
            for has_answers in (False, True)
        ]
        return _render(layout, "plan", handout_urls=urls)

    layout.add_region("lesson.plan", lambda _: render_plan())


_LEAD = "One attack and its defences in 50 minutes, for a projector. It needs no network."
TAB = TabSpec("lesson", "Lesson", _LEAD, LessonOptions(), _build, model_tab="morph")
