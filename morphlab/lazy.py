"""Deferred imports, with which a registry lists its entries without importing torch."""

import pkgutil
from collections.abc import Callable
from typing import Any


def defer_import(target: str) -> Callable[..., Any]:
    """Return a function that imports `target` when it is called, and forwards its arguments to it.

    Args:
        target: A callable, written as "package.module:name".
    """
    return lambda *args, **kwargs: pkgutil.resolve_name(target)(*args, **kwargs)
