"""Renders the page's templates, and keeps the images and downloads that they refer to in memory."""

import hashlib
import io
import re
import secrets
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from cachetools import TTLCache
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from PIL import Image

from morphlab.reporting import identity, labels, panels, views
from morphlab.reporting.figure import Panel, Plot
from morphlab.reporting.images import render_predictions

_TOKEN_PATTERN = re.compile(r"page/files/(\w+)/")


@dataclass(eq=False)
class StoredFile:
    """A file whose content is created when it is first requested."""

    create_content: Callable[[], bytes]
    needs_worker: bool = False

    @cached_property
    def content(self) -> bytes:
        """The file's bytes."""
        return self.create_content()


class FileStore:
    """Files under unguessable URLs. A file exists while a fragment refers to it, and for at least a few seconds."""

    def __init__(self) -> None:
        self._salt = secrets.token_bytes(16)
        self._files: WeakValueDictionary[str, StoredFile] = WeakValueDictionary()
        self._recent_files: TTLCache[str, StoredFile] = TTLCache(maxsize=512, ttl=20)
        self._lock = threading.Lock()

    def add_image(self, image: Image.Image) -> str:
        """Return the URL of `image` as a PNG. Equal images share a URL, so that a browser loads each once."""
        token = hashlib.sha256(self._salt + image.tobytes() + repr(image.info).encode()).hexdigest()
        if (file := self.get_file(token)) is None:
            image.save(buffer := io.BytesIO(), "PNG", compress_level=1)
            file = StoredFile(buffer.getvalue)
        return self._add(token, "image.png", file)

    def add_export(self, name: str, write: Callable[[Path], object]) -> str:
        """Return the URL of the file `name`, which `write(path)` creates on the worker thread when it is requested."""

        def create_content() -> bytes:
            with tempfile.TemporaryDirectory() as directory:
                write(path := Path(directory, name))
                return path.read_bytes()

        return self._add(secrets.token_hex(32), name, StoredFile(create_content, needs_worker=True))

    def add_content(self, name: str, content: bytes) -> str:
        """Return the URL of the file `name` that holds `content`."""
        return self._add(secrets.token_hex(32), name, StoredFile(lambda: content))

    def get_file(self, token: str) -> StoredFile | None:
        """Return the file whose URL contains `token`, or None if it has expired."""
        with self._lock:
            return self._files.get(token)

    def delete_expired_files(self) -> None:
        """Release the files that no fragment refers to."""
        with self._lock:
            self._recent_files.expire()

    def _add(self, token: str, name: str, file: StoredFile) -> str:
        with self._lock:
            self._files[token] = self._recent_files[token] = file
        return f"page/files/{token}/{name}"


@dataclass(frozen=True)
class Fragment:
    """The HTML of one region. It holds the `files` that it refers to, which keeps their URLs valid."""

    html: str
    files: tuple[StoredFile | None, ...] = ()

    @cached_property
    def hash(self) -> str:
        """A digest by which the browser says that it has this HTML already."""
        return hashlib.sha256(self.html.encode()).hexdigest()[:16]


class Renderer:
    """Renders templates/ with autoescaping. Every template can use `ui` (macros.html) and the reporting modules."""

    def __init__(self) -> None:
        self.files = FileStore()
        self._environment = Environment(
            loader=PackageLoader("morphlab.ui"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        # A plot takes about 0.1 s to draw, and most are unchanged when a slider moves.
        self._plots: TTLCache[str, Markup] = TTLCache(maxsize=32, ttl=600)
        self._environment.filters |= {"svg": self._render_plot, "duration": _format_duration}
        modules = {"identity": identity, "labels": labels, "panels": panels, "views": views}
        self._environment.globals |= modules | {
            "files": self.files,
            "Panel": Panel,
            "render_predictions": render_predictions,
        }
        self._environment.globals["ui"] = self._environment.get_template("macros.html").module

    def render_block(self, template_name: str, block_name: str, /, **context: Any) -> Fragment:
        """Render one `{% block %}` of a template."""
        template = self._environment.get_template(template_name)
        html = "".join(template.blocks[block_name](template.new_context(context))).strip()
        return Fragment(html, tuple(map(self.files.get_file, _TOKEN_PATTERN.findall(html))))

    def list_blocks(self, template_name: str) -> list[str]:
        """Return the names of a template's blocks."""
        return list(self._environment.get_template(template_name).blocks)

    def _render_plot(self, plot: Plot) -> Markup:
        key = repr(plot)
        self._plots[key] = svg = self._plots.get(key) or Markup(plot.to_svg())
        return svg


def _format_duration(seconds: float) -> str:
    return f"{seconds:.0f} seconds" if seconds < 120 else f"{seconds / 60:.0f} minutes"
