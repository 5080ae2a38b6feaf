"""The HTTP routes that static/client.js uses."""

import asyncio
import mimetypes
import time
from typing import Any

from fastapi import APIRouter, HTTPException, Response
from fastapi.concurrency import run_in_threadpool

from morphlab.errors import MorphlabError
from morphlab.ui.controller import Controller, SyncRequest

# The longest wait of a poll, and therefore the interval between progress updates.
_POLL_SECONDS = 0.5
_FILE_HEADERS = {"Cache-Control": "private, max-age=1800", "Content-Security-Policy": "sandbox"}


def create_router(controller: Controller) -> APIRouter:
    """Return the routes under /page. The caller adds authentication."""
    router, services = APIRouter(prefix="/page"), controller.services

    @router.post("/sync")
    async def synchronize(request: SyncRequest) -> dict[str, Any]:
        visitor, deadline = controller.get_visitor(request.visitor), time.monotonic() + _POLL_SECONDS
        while visitor and not request.actions and visitor.version == request.version and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
        return await run_in_threadpool(controller.synchronize, request)

    @router.get("/files/{token}/{name}")
    async def get_file(token: str, name: str) -> Response:
        if (file := services.renderer.files.get_file(token)) is None:
            raise HTTPException(404, "This result has been replaced or has expired. Reload the page.")
        try:
            if file.needs_worker:
                await run_in_threadpool(services.scheduler.call, lambda: file.content)
        except MorphlabError as error:
            raise HTTPException(503, str(error)) from error
        return Response(file.content, media_type=mimetypes.guess_type(name)[0], headers=_FILE_HEADERS)

    return router
