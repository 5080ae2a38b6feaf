"""The named endpoints for gradio_client. docs/serving.md describes them."""

from collections.abc import Callable, Iterator
from concurrent.futures import wait
from functools import wraps
from typing import Any
from urllib.parse import quote

import gradio as gr
from gradio import FileData
from gradio.context import LocalContext
from gradio.events import api
from PIL import Image

from morphlab.demorphing.base import DEFAULT_STRENGTH
from morphlab.errors import InputError, MorphlabError
from morphlab.experiments.requests import (
    DemorphRequest,
    DetectRequest,
    FaceInput,
    MorphRequest,
    PairInput,
    ReconstructRequest,
)
from morphlab.morphing.presets import create_settings
from morphlab.morphing.settings import Settings
from morphlab.reporting.images import render_logit_map
from morphlab.reporting.views import summarize
from morphlab.tasks import Progress, Task
from morphlab.ui.scheduler import Scheduler
from morphlab.ui.visitor import Services
from morphlab.validation import check_choice

Response = dict[str, Any]
OptionalFile = FileData | None
_PROGRESS_INTERVAL_SECONDS = 0.4


def add_endpoints(services: Services) -> None:
    """Add /morph, /reconstruct, /demorph and /detect to the current `gr.Blocks`. They use the server's own model."""
    lab, model = services.lab, services.lab.default_model

    def load_input(upload: OptionalFile, role: str, name: str = "A") -> FaceInput:
        return lab.load_input(services.upload_directory.get_upload_path(upload, role), role, name, f"{name}.jpg")

    def load_optional_input(upload: OptionalFile, role: str, name: str = "A") -> FaceInput | None:
        return None if upload is None else load_input(upload, role, name)

    def parse_settings(values: Response | None) -> Settings:
        if not isinstance(values, dict | None):
            raise InputError('settings must be an object, such as {"preset": "turbo", "blend": 0.3}.')
        changes = dict(values or {})
        preset = changes.pop("preset", None)
        for name in changes:
            check_choice("A setting's name", name, Settings.model_fields)
        return create_settings(lab.get_model_spec(), preset, **changes)

    def store_image(image: Image.Image) -> Response:
        path = services.upload_directory.store_result(image)
        url = f"/gradio_api/file={quote(path.as_posix())}"
        return FileData(path=str(path), url=url, orig_name=path.name).model_dump()

    def morph(
        a: FileData,
        b: FileData,
        settings: Response | None = None,
        second_a: OptionalFile = None,
        second_b: OptionalFile = None,
    ) -> Task[Response]:
        """Morph two photos, and score the result. With {"method": "noise"} in settings, noise replaces encoding."""
        parsed_settings = parse_settings(settings)
        pair = PairInput(
            a=load_input(a, "Photo A"),
            b=load_input(b, "Photo B", "B"),
            probe_a=load_optional_input(second_a, "Probe of A"),
            probe_b=load_optional_input(second_b, "Probe of B", "B"),
        )
        result = yield from lab.run(MorphRequest(model=model, pair=pair, settings=parsed_settings))
        return {"image": store_image(result.image), **summarize(result)}

    def reconstruct(photo: FileData, settings: Response | None = None) -> Task[Response]:
        """Encode one face and decode it again, and measure the error."""
        request = ReconstructRequest(model=model, settings=parse_settings(settings), face=load_input(photo, "Photo"))
        result = yield from lab.run(request)
        return {"image": store_image(result.image), **summarize(result)}

    def demorph(morph: FileData, reference: OptionalFile = None, strength: float = DEFAULT_STRENGTH) -> Task[Response]:
        """Separate a morph into two faces. With a reference photo, recover the other subject."""
        request = DemorphRequest(
            model=model,
            image=load_input(morph, "The morph"),
            method=lab.default_demorph_method,
            reference=load_optional_input(reference, "The reference"),
            strength=strength,
            truths=(),
        )
        result = yield from lab.run(request)
        return {"images": [store_image(image) for image in result.images], **summarize(result)}

    def detect(photo: FileData, live: OptionalFile = None) -> Task[Response]:
        """Return each detector's score, with its measured error rates."""
        image, live_input = load_input(photo, "Photo"), load_optional_input(live, "The live photo")
        result = yield from lab.run(DetectRequest(model=model, image=image, live=live_input))
        return {"heatmap": store_image(render_logit_map(result.image, result.logit_map)), **summarize(result)}

    for create_task in (morph, reconstruct, demorph, detect):
        api(_create_endpoint(services.scheduler, create_task), api_name=create_task.__name__, concurrency_limit=None)


def _create_endpoint(scheduler: Scheduler, create_task: Callable[..., Task[Response]]) -> Callable[..., Any]:
    @wraps(create_task)
    def run_endpoint(*arguments: Any) -> Iterator[Response]:
        """A generator, which Gradio closes when the client disconnects."""
        request: Any = LocalContext.request.get(None)
        try:
            scheduled = scheduler.submit(create_task(*arguments), request.session_hash, address=request.client.host)
            try:
                while not wait([scheduled.future], _PROGRESS_INTERVAL_SECONDS).done and not scheduled.future.done():
                    progress = scheduled.progress or Progress("Waiting", 0, 1)
                    yield {"progress": {"stage": progress.stage, "done": progress.done, "total": progress.total}}
                yield scheduled.future.result()
            finally:
                scheduled.future.cancel()
        except MorphlabError as error:
            raise gr.Error(str(error), print_exception=False) from None

    run_endpoint.__annotations__ = {**create_task.__annotations__, "return": Response}
    return run_endpoint
