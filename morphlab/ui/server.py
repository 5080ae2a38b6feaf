"""Runs the page and the API on a port, and deletes their files afterwards."""

import gc
import os
import socket
import sys
import threading
import time
import webbrowser
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import gradio as gr
import uvicorn
from fastapi import Depends, FastAPI, Form, HTTPException, Request
from fastapi.security import OAuth2PasswordRequestForm

from morphlab.datasets.subjects import Subject, find_subjects
from morphlab.errors import InputError
from morphlab.io.photos import MAX_MEGABYTES
from morphlab.lab import Lab
from morphlab.ui.app import create_page, get_page_assets
from morphlab.ui.config import ServerConfig
from morphlab.ui.controller import Controller
from morphlab.ui.downloads import DownloadManager
from morphlab.ui.routes import create_router
from morphlab.ui.scheduler import Scheduler
from morphlab.ui.subjects import SubjectCatalog
from morphlab.ui.uploads import UploadQuotaMiddleware, open_upload_directory
from morphlab.ui.visitor import Services

_CLEANUP_INTERVAL_SECONDS = 20


def serve(
    lab: Lab,
    *,
    host: str,
    port: int,
    password: str | None,
    tls: tuple[Path, Path] | None,
    faces_directory: Path | None,
    open_browser: bool,
) -> None:
    """Serve the page until `KeyboardInterrupt`.

    Args:
        lab: The models and matchers.
        host: The address to listen on.
        port: The port to listen on.
        password: The password that visitors must give, if any.
        tls: The paths of a certificate and its key, to serve HTTPS.
        faces_directory: Subjects to offer beside the examples.
        open_browser: Whether to open the page.

    Raises:
        InputError: An argument is invalid, or the port is in use.
    """
    config = ServerConfig(host, port, password, tls)
    subjects = find_subjects(faces_directory) if faces_directory else []
    with suppress(KeyboardInterrupt), start_server(lab, config, subjects):
        # From here on garbage may hold images, so it is collected often, among new objects only.
        gc.freeze()
        gc.set_threshold(2000)
        if not (config.is_loopback or password):
            print("Anyone who can reach this machine can use the page. --password limits that.", file=sys.stderr)
        print(f"morphlab is at {config.url}  (Ctrl-C stops it)", flush=True)
        # Without a desktop, Linux would start a text browser in the server's terminal.
        if open_browser and (sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}):
            webbrowser.open(config.url)
        while True:
            time.sleep(0.5)
    # Frozen objects are never finalized, which extension modules report as leaks at exit.
    gc.unfreeze()


@contextmanager
def start_server(lab: Lab, config: ServerConfig, subjects: Sequence[Subject] = ()) -> Iterator[Controller]:
    """Serve the page at `config.url` from background threads, and yield its controller.

    uvicorn is started directly: `Blocks.launch` requests its own URL, which fails behind a proxy and for IPv6.
    """
    batcher = lab.get_model().batcher
    with (
        _open_socket(config) as listener,
        open_upload_directory() as upload_directory,
        # A step has one image or two.
        Scheduler(max(1, batcher.limit // 2) if batcher.mixes_timesteps else 1) as scheduler,
        Scheduler() as download_scheduler,
    ):
        catalog = SubjectCatalog(lab, subjects)
        downloads = DownloadManager(lab, catalog, download_scheduler)
        page, controller = create_page(Services(lab, config, scheduler, upload_directory, catalog, downloads))
        threading.Thread(target=controller.warm_up, daemon=True).start()
        certificate, key = config.tls or (None, None)
        server = _Server(
            uvicorn.Config(
                _create_app(page, controller),
                ssl_certfile=certificate,
                ssl_keyfile=key,
                log_level="error",
                proxy_headers=False,
                timeout_graceful_shutdown=1,
            ),
            controller,
        )
        thread = threading.Thread(target=server.run, args=[[listener]], name="morphlab-http", daemon=True)
        thread.start()
        try:
            while thread.is_alive() and not server.started:
                time.sleep(0.02)
            yield controller
        finally:
            server.should_exit = True
            page.close(verbose=False)
            thread.join(timeout=3)


class _Server(uvicorn.Server):
    """Deletes expired visitors and files periodically."""

    def __init__(self, config: uvicorn.Config, controller: Controller) -> None:
        super().__init__(config)
        self._controller = controller

    async def on_tick(self, counter: int) -> bool:
        if counter % (10 * _CLEANUP_INTERVAL_SECONDS) == 0:  # uvicorn ticks 10 times a second
            threading.Thread(target=self._controller.delete_expired_data, daemon=True).start()
        return await super().on_tick(counter)


def _open_socket(config: ServerConfig) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in config.address else socket.AF_INET
        return socket.create_server((config.address, config.port), family=family, backlog=2048)
    except OSError as error:
        cause = error.strerror and error.strerror.partition(" (")[0]
        raise InputError(f"Cannot listen on {config.host}:{config.port}: {cause}. Check --host and --port.") from error


def _create_app(page: gr.Blocks, controller: Controller) -> FastAPI:
    config, app = controller.services.config, FastAPI(openapi_url=None)

    async def check_login(request: Request) -> None:
        if not await gradio_app.is_authenticated(request):
            raise HTTPException(401, "Not authenticated")

    app.add_middleware(UploadQuotaMiddleware)
    app.include_router(create_router(controller), dependencies=[Depends(check_login)])
    gr.mount_gradio_app(
        app,
        page,
        "/",
        auth=config.check_password if config.password else None,
        auth_message="Type the password from the host. The username is optional.",
        max_file_size=f"{MAX_MEGABYTES}mb",
        show_error=False,
        ssr_mode=False,
        run_history=False,
        enable_monitoring=False,
        footer_links=[],
        **get_page_assets(),
    )
    gradio_app: Any = vars(app.routes[-1])["app"]
    gradio_app.dependency_overrides[OAuth2PasswordRequestForm] = _read_login_form
    return app


def _read_login_form(password: Annotated[str, Form()] = "") -> OAuth2PasswordRequestForm:
    """Replace the username, which Gradio requires and nothing uses."""
    return OAuth2PasswordRequestForm(username="visitor", password=password)
