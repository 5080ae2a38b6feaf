"""A quiz, for one visitor or for a room that votes. The detectors' decisions follow the answer."""

import secrets
import threading
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

import gradio as gr

from morphlab.errors import InputError
from morphlab.tasks import Progress, run_subtask
from morphlab.ui.components.guessing import Tally
from morphlab.ui.components.questions import Question, create_question, render_qr_code
from morphlab.ui.jobs import JobSpec
from morphlab.ui.layout import Action, Layout
from morphlab.ui.rendering import Fragment
from morphlab.ui.visitor import Visitor
from morphlab.validation import FrozenModel

_MAX_URL_LENGTH = 200


class QuizState(FrozenModel):
    """One visitor's progress in the quiz.

    Attributes:
        question_index: The index of the open question.
        guess: The visitor's own answer, if any.
        is_revealed: Whether the solution is displayed, which ends the voting.
        room_url: The link for voters, if this visitor hosts a room. It ends with the room's code.
    """

    question_index: int = 0
    guess: int | None = None
    is_revealed: bool = False
    tally: Tally = Tally()
    room_url: str = ""


class _Quiz:
    """The quiz's actions and regions. A room is its host's quiz, so it ends when that visitor is deleted."""

    def __init__(self, layout: Layout, path: str, room_path: str) -> None:
        self._path, self._room_path, self._renderer = path, room_path, layout.services.renderer
        self._hosts: WeakValueDictionary[str, Visitor] = WeakValueDictionary()  # by room code
        self._lock = threading.Lock()

    def get_state(self, visitor: Visitor) -> QuizState:
        state: QuizState = visitor.state.get_value(self._path)
        return state

    def record_guess(self, visitor: Visitor, guess: object) -> None:
        if (question := self._get_open_question(visitor)) and guess in (0, 1):
            tally = self.get_state(visitor).tally.add_round(guess == question.answer)
            self._update_state(visitor, guess=guess, is_revealed=True, tally=tally)

    def reveal_answer(self, visitor: Visitor, _: object) -> None:
        if self._get_open_question(visitor):
            self._update_state(visitor, is_revealed=True)

    def skip_question(self, visitor: Visitor, _: object) -> None:
        index = self.get_state(visitor).question_index + 1
        self._update_state(visitor, question_index=index, guess=None, is_revealed=False)

    def open_room(self, visitor: Visitor, page_url: object) -> None:
        """Make `visitor` a host. `page_url` comes from the browser, since only that knows the server's address."""
        if not isinstance(page_url, str) or len(page_url) > _MAX_URL_LENGTH:
            raise InputError(f"The page's URL must be a string of at most {_MAX_URL_LENGTH} characters.")
        self.close_room(visitor, None)
        with self._lock:
            while (code := str(1000 + secrets.randbelow(9000))) in self._hosts:
                pass
            self._hosts[code] = visitor
        self._update_state(visitor, room_url=f"{page_url}?vote={code}")
        if self.get_state(visitor).is_revealed:
            self.skip_question(visitor, None)

    def close_room(self, visitor: Visitor, _: object) -> None:
        with self._lock:
            self._hosts.pop(self.get_state(visitor).room_url.rpartition("=")[2], None)
        if question := self._get_question(visitor):
            question.votes.clear()
        self._update_state(visitor, room_url="")

    def record_vote(self, voter: Visitor, vote: object) -> None:
        """Record or change `vote` = [question id, choice]. A vote on a closed question is ignored."""
        host = self._get_host(voter)
        if host and (question := self._get_open_question(host)):
            for choice in (0, 1):
                if vote == [question.id, choice]:
                    question.votes[voter.id] = choice

    def render_room(self, visitor: Visitor) -> Fragment:
        """Render the ballot of a voter, and otherwise the host's panel."""
        if code := visitor.state.get_value(self._room_path):
            host = self._get_host(visitor)
            # Read before the question, so that the solution of a question that has just opened cannot be displayed.
            state = self.get_state(host) if host else None
            question = self._get_question(host, state) if host else None
            return self._renderer.render_block(
                "room.html", "ballot", code=code, state=state, question=question, voter_id=visitor.id
            )
        state = self.get_state(visitor)
        return self._renderer.render_block(
            "room.html",
            "host",
            state=state,
            qr_code=render_qr_code(state.room_url) if state.room_url else None,
            is_loopback=visitor.services.config.is_loopback,
        )

    def render_vote_count(self, visitor: Visitor) -> Fragment:
        question = self._get_question(visitor) if self.get_state(visitor).room_url else None
        return self._renderer.render_block("room.html", "count", question=question)

    def _update_state(self, visitor: Visitor, **changes: Any) -> None:
        visitor.set_value(self._path, self.get_state(visitor).replace(**changes))

    def _get_host(self, voter: Visitor) -> Visitor | None:
        with self._lock:
            return self._hosts.get(voter.state.get_value(self._room_path))

    def _get_question(self, visitor: Visitor, state: QuizState | None = None) -> Question | None:
        """Return the question that `state` (default: the current one) selects, or None while it is being prepared."""
        completed, index = visitor.jobs["quiz"].completed, (state or self.get_state(visitor)).question_index
        return completed[1] if completed and completed[0].request == index else None

    def _get_open_question(self, visitor: Visitor) -> Question | None:
        state = self.get_state(visitor)
        return None if state.is_revealed else self._get_question(visitor, state)


def add_quiz(layout: Layout, path: str, room_path: str, is_visible: Callable[[Visitor], bool]) -> None:
    """Add the quiz.

    Args:
        layout: The tab's layout.
        path: The path of its `QuizState`.
        room_path: The path of the code of the room in which the visitor votes, which is "" outside a room.
        is_visible: Whether its view is open.
    """
    quiz = _Quiz(layout, path, room_path)
    layout.actions |= {
        "quiz.guess": Action(quiz.record_guess),
        "quiz.reveal": Action(quiz.reveal_answer),
        "quiz.next": Action(quiz.skip_question),
        "room.open": Action(quiz.open_room),
        "room.close": Action(quiz.close_room),
        "room.vote": Action(quiz.record_vote),
    }
    with gr.Row(elem_id="quiz"):
        with gr.Column(elem_id="question"):
            layout.add_region("quiz.question")
            layout.add_job(
                JobSpec(
                    "quiz",
                    "Ask",
                    lambda visitor: quiz.get_state(visitor).question_index,
                    is_visible=lambda visitor: is_visible(visitor) and not visitor.state.get_value(room_path),
                    get_view=quiz.get_state,
                    # One constant progress value: the stages of a morph would reveal the answer.
                    run=lambda visitor, _: run_subtask(
                        Progress("Preparing a question", 0, 1), create_question(visitor.lab, visitor.services.subjects)
                    ),
                    create_context=lambda *_: {},
                    estimate_seconds=lambda *_: None,
                )
            )
        with gr.Column():
            layout.add_region("room.panel", quiz.render_room)
            # A region of its own, because replacing the host's buttons at each vote would lose a click.
            layout.add_region("room.count", quiz.render_vote_count)
