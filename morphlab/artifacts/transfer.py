"""HTTP downloads that retry, resume, report progress and can be cancelled while a connection is stalled."""

import ssl
import time
from concurrent.futures import wait
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from urllib.parse import urlsplit

import anyio
import httpx
import tenacity
from anyio.from_thread import start_blocking_portal

from morphlab.artifacts.registry import Artifact, RemoteFile
from morphlab.errors import DownloadError
from morphlab.tasks import Progress, Task

_HTTP_TIMEOUT = httpx.Timeout(60, connect=15)
_PROGRESS_INTERVAL_SECONDS = 0.1
_MAX_ATTEMPTS = 6
_BACKOFF_SECONDS = 0.5
_MAX_RETRY_AFTER_SECONDS = 300
_TRANSIENT_STATUS_CODES = {408, 429, 500, 502, 503, 504}
_CONNECTION_ERRORS = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)


def download_files(artifact: Artifact, directory: Path) -> Task[None]:
    """Download `artifact.files` into `directory`, continuing from the complete and partial files already there.

    The transfer runs on an event loop in another thread, so closing the task also interrupts a blocked read.

    Raises:
        DownloadError: A file could not be retrieved. The message names the file, the host and the cause.
    """
    downloader = _Downloader(directory)
    with start_blocking_portal() as portal:
        future = portal.start_task_soon(downloader.download_artifact, artifact)
        while not wait([future], _PROGRESS_INTERVAL_SECONDS).done:
            megabytes = (downloader.completed_bytes + downloader.current_bytes) // 10**6
            yield Progress(f"Downloading {artifact.name}, MB", megabytes, max(artifact.size_megabytes, megabytes))
        future.result()


class _Downloader:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._has_connected = False
        self.completed_bytes = self.current_bytes = 0

    async def download_artifact(self, artifact: Artifact) -> None:
        try:
            client = httpx.AsyncClient(follow_redirects=True, timeout=_HTTP_TIMEOUT)
        except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
            raise DownloadError(f"HTTP_PROXY, HTTPS_PROXY, ALL_PROXY or SSL_CERT_FILE is unusable: {error}") from error
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(self._is_transient),
            wait=_compute_retry_delay,
            stop=tenacity.stop_after_attempt(_MAX_ATTEMPTS),
            sleep=anyio.sleep,
            reraise=True,
        )
        async with client:
            for file in artifact.files:
                path = self._directory / file.name
                try:
                    if not path.exists():
                        await retrying(self._download_file, client, file, path)
                except (httpx.HTTPError, httpx.InvalidURL) as error:
                    host = urlsplit(file.get_url()).hostname
                    raise DownloadError(
                        f"Cannot download {file.name} from {host}: {_describe_failure(error)}. "
                        f"{artifact.describe_manual_installation()}"
                    ) from error
                self.current_bytes = 0
                self.completed_bytes += path.stat().st_size if path.exists() else 0

    async def _download_file(self, client: httpx.AsyncClient, file: RemoteFile, path: Path) -> None:
        partial_path, etag_path = Path(f"{path}.part"), Path(f"{path}.etag")
        # Without the ETag of the partial file, the rest could be of another version.
        etag = etag_path.read_text() if etag_path.exists() and partial_path.exists() else ""
        offset = partial_path.stat().st_size if etag else 0
        range_headers = {"Range": f"bytes={offset}-", "If-Range": etag} if offset else {}
        headers = {**file.get_headers(), "Accept-Encoding": "identity", **range_headers}
        async with client.stream("GET", file.get_url(), headers=headers) as response:
            self._has_connected = True
            if response.status_code == httpx.codes.NOT_FOUND and file.is_optional:
                return
            is_resumed = response.status_code == httpx.codes.PARTIAL_CONTENT
            is_other_version = is_resumed and response.headers.get("ETag", etag) != etag
            if offset and (is_other_version or response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE):
                partial_path.unlink()
                raise httpx.ReadError("the file changed on the server")
            response.raise_for_status()
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial_path.open("ab" if is_resumed else "wb") as output:
                etag_path.write_text(response.headers.get("ETag", etag if is_resumed else ""))
                async for chunk in response.aiter_bytes():
                    output.write(chunk)
                    self.current_bytes = output.tell()
        partial_path.replace(path)
        etag_path.unlink()

    def _is_transient(self, error: BaseException) -> bool:
        if isinstance(error, httpx.HTTPStatusError):
            is_transient_status = error.response.status_code in _TRANSIENT_STATUS_CODES
            return is_transient_status and _get_retry_after(error) <= _MAX_RETRY_AFTER_SECONDS
        if isinstance(error, _CONNECTION_ERRORS):
            # If the first connection fails, the machine is offline or misconfigured, and a retry would not help.
            return self._has_connected and not _find_certificate_error(error)
        return isinstance(error, httpx.NetworkError | httpx.TimeoutException | httpx.RemoteProtocolError)


def _get_retry_after(error: BaseException | None) -> float:
    """Return the seconds in the response's Retry-After header, which may be a date, or 0 if there is none."""
    header = error.response.headers.get("Retry-After", "") if isinstance(error, httpx.HTTPStatusError) else ""
    if date := parsedate_tz(header):
        return mktime_tz(date) - time.time()
    return int(header) if header.isdecimal() else 0


def _compute_retry_delay(state: tenacity.RetryCallState) -> float:
    backoff: float = _BACKOFF_SECONDS * 2 ** (state.attempt_number - 1)
    return max(backoff, _get_retry_after(state.outcome.exception() if state.outcome else None))


def _find_certificate_error(error: BaseException | None) -> ssl.SSLCertVerificationError | None:
    if error is None or isinstance(error, ssl.SSLCertVerificationError):
        return error
    return _find_certificate_error(error.__cause__ or error.__context__)


def _describe_failure(error: Exception) -> str:
    if isinstance(error, httpx.HTTPStatusError):
        status = f"HTTP {error.response.status_code} {error.response.reason_phrase}"
        if error.response.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            return f"{status}; a gated Hugging Face repository needs a valid token in HF_TOKEN"
        retry_after = _get_retry_after(error)
        return f"{status}; the server asks to retry in {retry_after:.0f} s" if retry_after > 0 else status
    if certificate_error := _find_certificate_error(error):
        return f"its TLS certificate is not trusted ({certificate_error.verify_message}); SSL_CERT_FILE sets the CAs"
    if isinstance(error, httpx.ProxyError):
        return f"the proxy refused the connection ({error})"
    if isinstance(error, _CONNECTION_ERRORS):
        return "the host or the proxy is unreachable, so this machine may be offline"
    if isinstance(error, httpx.InvalidURL | httpx.UnsupportedProtocol):
        return "the URL is invalid; check HF_ENDPOINT and MORPHLAB_GITHUB"
    return f"the transfer was interrupted ({type(error).__name__}); fetch again to resume it"
