"""A registry: the named implementations of one extension point."""

from collections.abc import Iterator
from typing import Protocol

from morphlab.errors import InputError


class Named(Protocol):
    """A registry entry."""

    @property
    def name(self) -> str: ...


class Registry[Entry: Named]:
    """Entries by name, in registration order. Iteration yields the entries.

    Args:
        kind: The extension point's name in error messages, such as "solver".
    """

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._entries: dict[str, Entry] = {}

    def register(self, entry: Entry) -> Entry:
        """Add `entry` and return it.

        Raises:
            ValueError: `entry.name` is registered already.
        """
        if entry.name in self._entries:
            raise ValueError(f"A {self.kind} named {entry.name!r} is already registered.")
        self._entries[entry.name] = entry
        return entry

    def get(self, name: object) -> Entry:
        """Return the entry called `name`.

        Raises:
            InputError: No entry has that name. The message lists the valid names.
        """
        if not isinstance(name, str) or name not in self._entries:
            raise InputError(f"{self.kind} must be one of {', '.join(self._entries)}; got {name!r}.")
        return self._entries[name]

    @property
    def names(self) -> list[str]:
        """The registered names."""
        return list(self._entries)

    def __iter__(self) -> Iterator[Entry]:
        return iter(self._entries.values())
