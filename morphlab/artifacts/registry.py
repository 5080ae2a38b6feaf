"""The declaration of a download. Each artifact is registered by the module that declares its model or data set."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from morphlab.errors import InputError
from morphlab.io.paths import get_data_directory
from morphlab.registry import Registry


@dataclass(frozen=True)
class HubFile:
    """A file on the Hugging Face Hub, or on the mirror in `HF_ENDPOINT`.

    Attributes:
        repository: The repository's ID.
        name: The path within the repository, and within the download directory.
        revision: A commit hash, where one is known.
        sha256: The file's digest, where it is known.
        is_optional: Whether status 404 is ignored.
    """

    repository: str
    name: str
    revision: str = "main"
    sha256: str | None = None
    is_optional: bool = False

    def get_url(self) -> str:
        """Return the file's URL."""
        from huggingface_hub import hf_hub_url

        endpoint = os.environ.get("HF_ENDPOINT", "").rstrip("/") or None
        return hf_hub_url(self.repository, self.name, revision=self.revision, endpoint=endpoint)

    def get_headers(self) -> dict[str, str]:
        """Return the request headers, with the token from `HF_TOKEN` or `hf auth login` if there is one."""
        from huggingface_hub import get_token

        # Not build_hf_headers, which adds telemetry.
        return {"Authorization": f"Bearer {token}"} if (token := get_token()) else {}


@dataclass(frozen=True)
class GitHubFile:
    """A file on GitHub, or on the mirror in `MORPHLAB_GITHUB`.

    Attributes:
        prefix: The URL's path up to `name`.
        name: The rest of the URL's path, and the path within the download directory.
        sha256: The file's digest, where it is known.
        is_optional: Whether status 404 is ignored.
    """

    prefix: str
    name: str
    sha256: str | None = None
    is_optional: bool = False

    def get_url(self) -> str:
        """Return the file's URL."""
        return f"{os.environ.get('MORPHLAB_GITHUB', 'https://github.com').rstrip('/')}/{self.prefix}/{self.name}"

    def get_headers(self) -> dict[str, str]:
        """Return the request headers."""
        return {}


type RemoteFile = HubFile | GitHubFile


@dataclass(frozen=True)
class Artifact:
    """A model or data set that `morphlab fetch` installs.

    Attributes:
        name: The name to fetch.
        description: What it is, in a few words.
        size_megabytes: The approximate size of the download.
        license: The terms of use.
        install: Called with (source, target). It validates `source`, which is the download directory or the path
            given as `--from`, and writes the file or directory `target`. It raises `InputError` for a wrong source.
        files: The files to download. Empty if the publisher offers no direct URL.
        suffix: The installed file's suffix, or "" for a directory.
        manual_instructions: Where to obtain a file for `--from`.
    """

    name: str
    description: str
    size_megabytes: int
    license: str
    install: Callable[[Path, Path], None]
    files: Sequence[RemoteFile] = field(default=(), compare=False, repr=False)
    suffix: str = ".safetensors"
    manual_instructions: str = ""

    @property
    def path(self) -> Path:
        """The installed location. It exists only once the installation is complete."""
        return get_data_directory() / f"{self.name}{self.suffix}"

    @property
    def is_installed(self) -> bool:
        """Whether `path` exists."""
        return self.path.exists()

    def describe_manual_installation(self) -> str:
        """Return instructions for installing it from a local copy."""
        return f"{self.manual_instructions} Install a local copy with: morphlab fetch {self.name} --from PATH".lstrip()

    def require_path(self) -> Path:
        """Return `path`.

        Raises:
            InputError: The artifact is not installed.
        """
        if not self.is_installed:
            raise InputError(f"{self.name} is not installed. Get it with: morphlab fetch {self.name}")
        return self.path


ARTIFACTS = Registry[Artifact]("The name to fetch")
