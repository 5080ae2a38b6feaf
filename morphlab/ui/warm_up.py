"""Fills the library's caches while the server is idle, with what visitors are most likely to open next."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from morphlab.datasets.examples import SIMILAR_PAIRS
from morphlab.errors import MorphlabError
from morphlab.tasks import Progress, Task
from morphlab.ui.jobs import JobSpec
from morphlab.ui.visitor import Visitor


def run_likely_jobs(visitor: Visitor, jobs: Mapping[str, Sequence[JobSpec]]) -> Task[None]:
    """Run the first tab on the next pair, then every tab on the first pair, then the first tab on the other pairs.

    Args:
        visitor: A visitor in the default state, which no page uses.
        jobs: Each tab's jobs, by the tab's name.
    """
    first_tab, (first_pair, next_pair, *other_pairs) = visitor.state.tab, SIMILAR_PAIRS
    views = [(first_tab, next_pair), *((tab, first_pair) for tab in jobs), *((first_tab, pair) for pair in other_pairs)]
    for tab, pair in views:
        for slot, name in zip("ab", pair, strict=True):
            yield Progress("Aligning", 0, 1)
            visitor.set_value(slot, name)
        visitor.set_value("tab", tab)
        for spec in jobs[tab]:
            yield Progress("Loading", 0, 1)
            # The visitor who opens the tab gets the same error, on the page.
            with suppress(MorphlabError):
                if spec.is_automatic and spec.is_visible(visitor):
                    request = spec.create_request(visitor)
                    if not spec.estimate_seconds(visitor, request):
                        yield from spec.run(visitor, request)
