"""The page's one request cycle.

The browser posts its actions to /page/sync. The controller applies them to the visitor's state, lets each job compare
its request with the state's, and returns a snapshot of the open tab: control properties, HTML regions and URL query.
Nothing else changes the page, so it cannot disagree with the state, and a reload or a reconnect needs no special case.
"""

import gc
import threading
import time
from collections.abc import Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, Field

from morphlab.errors import MorphlabError
from morphlab.ui.layout import Action, Layout
from morphlab.ui.rendering import Fragment
from morphlab.ui.state import UPLOAD, PageState, format_query, parse_query
from morphlab.ui.uploads import EXPIRY_SECONDS
from morphlab.ui.visitor import InvalidInput, Message, Visitor
from morphlab.ui.warm_up import run_likely_jobs

MAX_VISITORS = 200
_ABANDONED_SECONDS = 120
_EXPIRED_NOTICE = "This session had expired, or the server was restarted. Upload your photos again."


class ActionCall(BaseModel):
    """An action's name and its value."""

    name: str
    value: Any = None


class SyncRequest(BaseModel):
    """The body of a request to /page/sync.

    Attributes:
        visitor: The id that an earlier snapshot gave.
        batch: Identifies `actions`, so that a retry does not apply them twice.
        query: The page's URL query, from which an expired visitor is restored.
        version: That of the last snapshot. Without actions, the request waits for another version.
        hashes: The hashes of the regions that the page has.
    """

    visitor: str | None = None
    batch: str = ""
    actions: list[ActionCall] = Field(default=[], max_length=256)
    query: str = ""
    version: int = -1
    hashes: dict[str, str] = {}


class Controller:
    """The visitors of one page.

    Args:
        shared: The layout of the part that all tabs share.
        tabs: Each tab's layout, by name.
        defaults: A new visitor's state.
    """

    def __init__(self, shared: Layout, tabs: Mapping[str, Layout], defaults: PageState) -> None:
        self.services, self._shared, self._tabs, self._defaults = shared.services, shared, tabs, defaults
        self._actions = {name: action for layout in (shared, *tabs.values()) for name, action in layout.actions.items()}
        self._visitors: dict[str, Visitor] = {}
        self._lock = threading.Lock()

    @property
    def visitors(self) -> list[Visitor]:
        """The visitors that have not expired."""
        return list(self._visitors.values())

    def get_visitor(self, visitor_id: str | None) -> Visitor | None:
        """Return the visitor `visitor_id` and record its request, or return None if it is unknown."""
        if visitor := self._visitors.get(visitor_id or ""):
            visitor.last_request_time = time.monotonic()
        return visitor

    def warm_up(self) -> None:
        """Start the jobs of the default state, and then the likely next ones, so that visitors find them cached."""
        with suppress(MorphlabError, CancelledError):
            self.synchronize(SyncRequest())
        if self.services.config.prefetches:
            jobs = {name: layout.jobs for name, layout in self._tabs.items()}
            self.services.scheduler.submit_speculative(run_likely_jobs(self._create_visitor(), jobs))

    def synchronize(self, request: SyncRequest) -> dict[str, Any]:
        """Apply the actions of `request`, update the jobs, and return the snapshot. It may wait for the worker."""
        known_visitor = self.get_visitor(request.visitor)
        visitor = known_visitor or self._register(self._create_visitor())
        with visitor.lock:
            if not known_visitor:
                self._load_query(visitor, request.query)
            if request.actions and request.batch != visitor.last_batch:
                visitor.last_batch = request.batch
                for call in request.actions:
                    self._apply_action(visitor, call)
            if request.visitor and not known_visitor:
                visitor.message = Message("page", _EXPIRED_NOTICE)
            # A job that ends between the update and the snapshot can change another job's request.
            version, was_busy = visitor.version, self._is_busy(visitor)
            self._update_jobs(visitor)
            is_busy = was_busy or self._is_busy(visitor) or visitor.version != version
            return {"visitor": visitor.id, "version": version, "is_busy": is_busy} | self._create_snapshot(
                visitor, request.hashes
            )

    def delete_expired_data(self) -> None:
        """Stop the jobs of closed pages, and delete the visitors and files that are unused for `EXPIRY_SECONDS`."""
        self.services.upload_directory.delete_expired_files()
        self.services.renderer.files.delete_expired_files()
        if self._expire_visitors():
            # The library's caches hold aligned faces and their morphs, and a visitor is part of a reference cycle.
            self.services.lab.forget()
            gc.collect()

    def _expire_visitors(self) -> bool:
        """Return whether a deleted visitor had uploads."""
        had_uploads = False
        for visitor in self.visitors:
            absent_seconds = time.monotonic() - visitor.last_request_time
            if absent_seconds > EXPIRY_SECONDS:
                self._delete(visitor)
                had_uploads |= bool(visitor.uploads)
            elif absent_seconds > _ABANDONED_SECONDS:
                with visitor.lock:
                    for job in visitor.jobs.values():
                        if job.status == "running":
                            job.reset()
        return had_uploads

    def _create_visitor(self) -> Visitor:
        return Visitor(self.services, self._defaults, (job for layout in self._tabs.values() for job in layout.jobs))

    def _register(self, visitor: Visitor) -> Visitor:
        with self._lock:
            if len(self._visitors) >= MAX_VISITORS:
                self._delete(min(self.visitors, key=lambda other: other.last_request_time))
            self._visitors[visitor.id] = visitor
        return visitor

    def _delete(self, visitor: Visitor) -> None:
        self._visitors.pop(visitor.id, None)
        for job in visitor.jobs.values():
            job.close()

    def _is_busy(self, visitor: Visitor) -> bool:
        visitor.last_request_time = time.monotonic()
        return self.services.downloads.is_running or any(job.is_active for job in visitor.jobs.values())

    def _is_shareable(self, path: str, value: Any) -> bool:
        return self.services.subjects.is_public(value) if path in ("a", "b") else value != UPLOAD

    def _load_query(self, visitor: Visitor, query: object) -> None:
        for path, value in parse_query(str(query), visitor.state, self._defaults, self._is_shareable).items():
            try:
                visitor.set_value(path, value)
            except MorphlabError as error:
                visitor.message = Message("page", f"The link's {path} was ignored: {error}", is_error=True)

    def _apply_action(self, visitor: Visitor, call: ActionCall) -> None:
        action = Action(self._load_query) if call.name == "url" else self._actions.get(call.name)
        if action is None:
            return
        visitor.message = visitor.invalid_input = None
        # A start or Cancel button refers to the request that the actions before it have selected.
        if call.name.endswith((".start", ".cancel")):
            self._update_jobs(visitor)
        try:
            action.apply(visitor, call.value)
        except MorphlabError as error:
            if action.keeps_invalid_value:
                visitor.invalid_input = InvalidInput(call.name, str(error))
            else:
                visitor.message = Message(action.location, str(error), is_error=True)

    def _update_jobs(self, visitor: Visitor) -> None:
        for name, layout in self._tabs.items():
            for spec in layout.jobs:
                visitor.jobs[spec.name].update(is_tab_open=name == visitor.state.tab)

    def _create_snapshot(self, visitor: Visitor, known_hashes: Mapping[str, str]) -> dict[str, Any]:
        controls: dict[str, Any] = {}
        regions: dict[str, tuple[Fragment, dict[str, Any]]] = {}  # each with its fields in the snapshot
        is_prefetching = False
        for layout in (self._shared, self._tabs[visitor.state.tab]):
            controls |= {name: control.get_properties(visitor) for name, control in layout.controls.items()}
            regions |= {name: (render(visitor), {"is_stale": False}) for name, render in layout.regions.items()}
            for job in (visitor.jobs[spec.name] for spec in layout.jobs if spec.is_visible(visitor)):
                for block, (key, fragment) in job.fragments.items():
                    regions[f"{job.spec.name}.{block}"] = fragment, {"is_stale": key != job.key}
                if job.prefetcher:
                    is_prefetching |= job.prefetcher.is_running
                    regions |= job.prefetcher.list_regions()
        if visitor.invalid_input:
            controls.pop(visitor.invalid_input.control, None)
        visitor.fragments = [fragment for fragment, _ in regions.values()]
        return {
            "query": format_query(visitor.state, self._defaults, self._is_shareable),
            "controls": controls,
            "is_prefetching": is_prefetching,
            "regions": {
                name: {"hash": fragment.hash, **fields}
                | ({} if known_hashes.get(name) == fragment.hash else {"html": fragment.html})
                for name, (fragment, fields) in regions.items()
            },
        }
