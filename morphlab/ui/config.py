"""The server's address, password and TLS files."""

import secrets
import socket
import ssl
from dataclasses import dataclass, field
from pathlib import Path

from morphlab.errors import InputError


@dataclass(frozen=True)
class ServerConfig:
    """Where the server listens, and who may connect.

    Attributes:
        host: A host name or an IP address. An IPv6 address may be in brackets.
        tls: The paths of a PEM certificate and of its key.
        prefetches: Whether idle time is spent on results that visitors are likely to ask for.

    Raises:
        InputError: `port` is out of range, or the `tls` files cannot be loaded.
    """

    host: str = "127.0.0.1"
    port: int = 7860
    password: str | None = field(default=None, repr=False)
    tls: tuple[Path, Path] | None = None
    prefetches: bool = True

    def __post_init__(self) -> None:
        if not 1 <= self.port <= 65535:
            raise InputError(f"port must be a whole number from 1 to 65535; got {self.port}.")
        if self.tls:
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(*self.tls, password="")
            except OSError as error:
                raise InputError("--tls needs a PEM certificate, then its key without a passphrase.") from error

    @property
    def address(self) -> str:
        """`host` without brackets."""
        return self.host.strip("[]")

    @property
    def url(self) -> str:
        """The page's URL."""
        host = f"[{self.address}]" if ":" in self.address else self.address
        return f"{'https' if self.tls else 'http'}://{host}:{self.port}/"

    @property
    def is_loopback(self) -> bool:
        """Whether only this machine can connect."""
        return self.address in ("127.0.0.1", "localhost", "::1")

    @property
    def privacy_notice(self) -> str:
        """A sentence that says where uploaded photos go."""
        if self.is_loopback:
            return "They go no further than this machine."
        transport = "encrypted" if self.tls else "unencrypted"
        return f"They travel {transport} to {socket.gethostname()}, whose owner could see them."

    def check_password(self, username: str, password: str) -> bool:
        """Return whether `password` is correct. Every `username` is accepted."""
        return secrets.compare_digest(password.encode(), (self.password or "").encode())
