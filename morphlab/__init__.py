"""See how diffusion face morphs are made and how they fool face recognition. Start with `morphlab.Lab`."""

from typing import TYPE_CHECKING, Any

from morphlab.errors import InputError, MorphlabError

if TYPE_CHECKING:
    from morphlab.lab import Lab

__version__ = "0.1.0"
__all__ = ["InputError", "Lab", "MorphlabError", "__version__"]


def __getattr__(name: str) -> Any:
    # `Lab` is imported on first use: importing torch takes seconds, and `morphlab --help` does not need it.
    if name == "Lab":
        from morphlab.lab import Lab

        return Lab
    raise AttributeError(f"module 'morphlab' has no attribute {name!r}")
