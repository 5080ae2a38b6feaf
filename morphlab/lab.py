"""The library's facade: it loads components on first use, builds requests, and dispatches them to their pipelines."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from cachetools import LRUCache, cached
from PIL import Image

from morphlab.datasets.example_faces import read_face
from morphlab.demorphing.base import DEFAULT_STRENGTH, Demorpher
from morphlab.demorphing.reference import ReferenceDemorpher
from morphlab.demorphing.registry import get_default_method, load_demorpher
from morphlab.detection.registry import DetectorInput
from morphlab.detection.smad import SingleImageDetector
from morphlab.evaluation.study_request import StudyRequest
from morphlab.evaluation.vulnerability import run_study
from morphlab.experiments import comparison, demorphing, generation, paper, requests, sampling
from morphlab.experiments.cost import count_passes
from morphlab.experiments.detection import run_detection
from morphlab.experiments.identity import run_identity_grid
from morphlab.experiments.reconstruction import run_reconstruction_table
from morphlab.experiments.requests import FaceInput, PairInput
from morphlab.faces.face import Face
from morphlab.faces.frame import hash_pixels
from morphlab.io.photos import PhotoSource, hash_photo
from morphlab.models.device import describe_device_fallback, select_device
from morphlab.models.model import Model, load_model
from morphlab.models.registry import ModelSource, ModelSpec, get_default_model, resolve_model
from morphlab.morphing.morpher import Morpher
from morphlab.morphing.presets import create_settings
from morphlab.morphing.records import read_settings
from morphlab.morphing.settings import Settings
from morphlab.plugins import load_plugins
from morphlab.recognition.loading import MatcherSource
from morphlab.recognition.lpips import Lpips, load_lpips
from morphlab.recognition.registry import DEFAULT_CROP, LPIPS_ARTIFACT
from morphlab.recognition.scorer import Probe, Score, Scorer
from morphlab.reporting import views
from morphlab.reporting.commands import LabOptions
from morphlab.reporting.figure import Figure
from morphlab.reporting.labels import describe_runtime
from morphlab.reporting.studies import StudyReport, create_report
from morphlab.tasks import Task, run_to_completion

type FaceSource = PhotoSource | Face
type FilePath = str | os.PathLike[str]
# A preset's name, keywords such as {"preset": "dim-a", "steps": 20}, or complete settings.
type SettingsSource = str | Mapping[str, Any] | Settings


class Lab:
    """Morphs, scores, de-morphs and examines faces. An instance may be shared between threads.

    A photo is a path or a PIL image. The `**options` of a method are `preset` and the fields of `Settings`, and for a
    pair also `second_a` and `second_b`: the probes that the morph is scored against. Every method raises `InputError`
    for an invalid photo, file or setting.

    Args:
        model: A name in `MODELS` or a weights file. Defaults to "diffae" if it is fetched and there is a GPU, and
            otherwise to "compact".
        device: "cuda", "cuda:N", "mps" or "cpu". Defaults to the fastest available.
        precision: "auto" or "float32".
        crop: The crop that the ArcFace family receives: "five-point", or "resize" as in the paper.
        calibration: A file of thresholds from `morphlab calibrate`.
        demorpher: De-morpher weights to use instead of the shipped ones.
        detector: Detector weights to use instead of the shipped ones.
        matchers: Names in `MATCHERS`, ONNX files or matcher objects. Defaults to every available registered matcher.
    """

    def __init__(
        self,
        model: ModelSource | None = None,
        *,
        device: str | None = None,
        precision: str = "auto",
        crop: str = DEFAULT_CROP,
        calibration: FilePath | None = None,
        demorpher: FilePath | None = None,
        detector: FilePath | None = None,
        matchers: Sequence[MatcherSource] | None = None,
    ) -> None:
        load_plugins()
        self.device = select_device(device)
        self._device_fallback = None if device else describe_device_fallback()
        self.options = LabOptions(
            precision,
            crop,
            Path(calibration) if calibration else None,
            Path(demorpher) if demorpher else None,
            Path(detector) if detector else None,
            tuple(str(getattr(matcher, "name", matcher)) for matcher in matchers or ()),
        )
        self.scorer = Scorer(self.device, crop, self.options.calibration, matchers)
        self.default_model = get_default_model(self.device.type) if model is None else str(model)
        self._load_cached = cached({}, condition=threading.Condition())(lambda load, *arguments: load(*arguments))
        self.example_names: dict[bytes, str] = {}  # by `Face.key`; only the page fills it, see `PrecomputedStates`
        self.forget()
        self.get_model()

    def forget(self) -> None:
        """Clear every cached face, latent, result and score. The networks stay loaded."""
        lock = threading.Lock()
        self._create_cached = cached({}, lock=lock)(lambda create, key: create(self.get_model(key)))
        self._align_cached = cached(LRUCache(32), hash_photo, lock)(read_face)
        self._measure_cached = cached(LRUCache(256), lambda *images: tuple(map(hash_pixels, images)), lock)(
            lambda first, second: self.lpips.compute_distance(first, second)
        )
        self.scorer.clear_cache()

    def morph(self, a: FaceSource, b: FaceSource, preset: str | None = None, **options: Any) -> views.MorphReport:
        """Morph two photos, and score the morph against both subjects.

        Args:
            a: The photo at blend 0.
            b: The photo at blend 1.
            preset: The name of a preset. Defaults to the model's own.
            **options: Settings and probes.

        Returns:
            The morph, its scores and its cost.
        """
        request = requests.MorphRequest(**self._get_pair_fields(a, b, preset=preset, **options))
        return self._report(views.MorphReport, request)

    def score(self, image: FaceSource, probes: Sequence[FaceSource]) -> list[Score]:
        """Score any image, such as another tool's morph.

        Args:
            image: The image, which is aligned unless it is an aligned crop already.
            probes: One photo per subject. The subjects are named A, B, and so on.

        Returns:
            One score per matcher and probe, as in a morph's `scores`.
        """
        face, faces = self.load_face(image, "The image"), [self.load_face(probe, "A probe") for probe in probes]
        names = (chr(ord("A") + index) if index < 26 else str(index + 1) for index in range(len(faces)))
        labeled = [Probe(name, probe, probe.key != face.key) for name, probe in zip(names, faces, strict=True)]
        return list(self.scorer.score(face.image, labeled))

    def settings_of(self, morph: PhotoSource) -> dict[str, Any]:
        """Read the settings that the PNG `morph` records, as keywords for `Lab.morph`."""
        return read_settings(morph)[0].get_effective_values()

    def sweep_blend(
        self, a: FaceSource, b: FaceSource, frames: int = requests.DEFAULT_FRAMES, **options: Any
    ) -> views.BlendSweepReport:
        """Morph `a` and `b` at `frames` blends from 0 to 1, and find the blends that match both subjects."""
        request = requests.BlendSweepRequest(frames=frames, **self._get_pair_fields(a, b, **options))
        return self._report(views.BlendSweepReport, request)

    def compare(
        self, a: FaceSource, b: FaceSource, *sides: SettingsSource, morph: FaceSource | None = None, **options: Any
    ) -> views.CompareReport:
        """Morph one pair with several settings and without diffusion, and measure the differences.

        Args:
            a: The photo at blend 0.
            b: The photo at blend 1.
            *sides: Two or more settings. Defaults to the paper's DDIM 100 against DPM++ 2M 20.
            morph: Another tool's morph of this pair, as the last side. `sides` then defaults to the default preset.
            **options: Probes, and settings that apply to every side.

        Returns:
            The morphs, and the distance of each from the first.
        """
        defaults = paper.adapt_to_model(paper.DEFAULT_COMPARISON, self.get_model_spec())
        sides = sides or (defaults if morph is None else (self.create_settings(),))
        values = [self._resolve_settings(side).get_effective_values() for side in sides]
        fields = [self._get_pair_fields(a, b, **side | options) for side in values]
        settings = tuple(side["settings"] for side in fields)
        external = None if morph is None else self.load_input(morph, "The morph", requests.EXTERNAL_MORPH_NAME)
        request = requests.CompareRequest(
            model=self.default_model, pair=fields[0]["pair"], settings=settings, external=external
        )
        return self._report(views.CompareReport, request)

    def cross_latents(self, a: FaceSource, b: FaceSource, **options: Any) -> views.IdentityReport:
        """Decode the z of A, the blend and B from the x_T of A, the blend and B, and from white noise.

        The options `blend` and `z_blend` set the middle column and row, and `seed` the noise. No image is registered.
        """
        return self._report(views.IdentityReport, requests.IdentityRequest(**self._get_pair_fields(a, b, **options)))

    def sweep_steps(
        self, a: FaceSource, b: FaceSource, counts: Sequence[int] = requests.STEP_COUNTS, **options: Any
    ) -> views.StepSweepReport:
        """Measure the error of every sampler and grid at each N in `counts`, on the morph of `a` and `b`."""
        request = requests.StepSweepRequest(counts=tuple(counts), **self._get_pair_fields(a, b, **options))
        return self._report(views.StepSweepReport, request)

    def trace(self, a: FaceSource, b: FaceSource, **options: Any) -> views.TraceReport:
        """Record x_t and the predicted image at each step of the morph of `a` and `b`."""
        return self._report(views.TraceReport, requests.TraceRequest(**self._get_pair_fields(a, b, **options)))

    def inject_noise(
        self, a: FaceSource, b: FaceSource, level: float = 0.5, seed: int = 0, **options: Any
    ) -> views.MorphReport:
        """Morph by decoding the blend of `a` and `b` after adding noise at `level` (t / T), drawn with `seed`."""
        options.update(method="noise", level=level, seed=seed)
        return self.morph(a, b, **options)

    def noise_figure(self, a: FaceSource, b: FaceSource, **options: Any) -> Figure:
        """Create the paper's Figures 3 and 4 for `a` and `b`: noise injection at each level, beside encoding."""
        request = requests.NoiseRequest(**self._get_pair_fields(a, b, **options))
        return views.create_figure(run_to_completion(self.run(request)))

    def reconstruct(self, a: FaceSource, **options: Any) -> views.ReconstructionReport:
        """Encode the face in `a`, decode it again, and measure the error."""
        settings = self.create_settings(**options)
        request = requests.ReconstructRequest(model=self.default_model, face=self.load_input(a), settings=settings)
        return self._report(views.ReconstructionReport, request)

    def reconstruction_table(
        self, a: FaceSource, counts: Sequence[int] = paper.FORWARD_STEPS, **options: Any
    ) -> views.ReconstructionTableReport:
        """Reconstruct `a` with every forward solver at each N_F in `counts`, by default with the paper's sampler."""
        settings = self.create_settings(**paper.ROUND_TRIP.get_effective_values() | options)
        request = requests.ReconstructionTableRequest(
            model=self.default_model, face=self.load_input(a), settings=settings, counts=tuple(counts)
        )
        return self._report(views.ReconstructionTableReport, request)

    def demorph(
        self,
        morph: FaceSource,
        reference: FaceSource | None = None,
        *,
        method: str | None = None,
        strength: float = DEFAULT_STRENGTH,
        truths: Sequence[FaceSource] = (),
    ) -> views.DemorphReport:
        """Recover the contributing subjects of a morph.

        Args:
            morph: The suspected morph.
            reference: Another photo of one subject. If given, the other subject is recovered and `method` is ignored.
            method: A name in `DEMORPHERS`. Defaults to the method that reads the `demorpher` file.
            strength: The assumed weight of the reference subject in the morph.
            truths: Photos of the two true subjects, to score the outputs against.

        Returns:
            The recovered faces and their similarities.
        """
        request = requests.DemorphRequest(
            model=self.default_model,
            image=self.load_input(morph, "The morph", "Input", "morph.png"),
            method=self.default_demorph_method if method is None else method,
            reference=None if reference is None else self.load_input(reference, "The reference", "Reference"),
            strength=strength,
            truths=tuple(self.load_input(truth, "A true photo", "True") for truth in truths),
        )
        return self._report(views.DemorphReport, request)

    def detect(self, photo: FaceSource, live: FaceSource | None = None, **options: Any) -> views.DetectionReport:
        """Decide whether `photo` is a morph: alone, and against the trusted `live` photo if one is given.

        Args:
            photo: The image to examine.
            live: A trusted photo of the subject who presents the image.
            **options: Those of `morphlab detect`: bpcer, blur, print_scan and jpeg_quality.
        """
        request = requests.DetectRequest(
            model=self.default_model,
            image=self.load_input(photo, name="Input"),
            live=None if live is None else self.load_input(live, "The live photo", "Live photo"),
            **options,
        )
        return self._report(views.DetectionReport, request)

    def study(
        self, people: FilePath, output: FilePath, settings: Sequence[SettingsSource] = (), **options: Any
    ) -> StudyReport:
        """Run or resume a vulnerability study on many pairs.

        Args:
            people: A directory of subjects.
            output: The directory for the results and the report.
            settings: The attacks to evaluate.
            **options: Those of `morphlab study`: pairs, closest, morphs, by, table, every and paper.

        Returns:
            The report, which is also written to `output`.
        """
        attacks = tuple(map(self._resolve_settings, settings))
        request = StudyRequest(
            subjects=Path(people), output=Path(output), model=self.default_model, settings=attacks, **options
        )
        report = create_report(run_to_completion(self.run(request)))
        report.save(Path(output))
        return report

    def run(self, request: requests.Request | StudyRequest) -> Task[Any]:
        """Run the pipeline of `request` as a cancellable task.

        Returns:
            The class of `experiments.results` that corresponds to the request, or `StudyResults` for a study.
        """
        morpher, scorer = self.get_morpher(request.model), self.scorer
        match request:
            case requests.MorphRequest():
                task: Task[Any] = generation.run_morph(request, morpher, scorer)
            case requests.ReconstructRequest():
                task = generation.run_reconstruction(request, morpher, scorer, self.measure_lpips)
            case requests.BlendSweepRequest():
                task = comparison.run_blend_sweep(request, morpher, scorer)
            case requests.CompareRequest():
                task = comparison.run_comparison(request, morpher, scorer, self.measure_lpips)
            case requests.NoiseRequest():
                task = comparison.run_noise_injection(request, morpher, scorer)
            case requests.StepSweepRequest():
                model = morpher.model if morpher.model.is_float32 else self.get_model(request.model, "float32")
                task = sampling.run_step_sweep(request, morpher, model, scorer)
            case requests.TraceRequest():
                task = sampling.run_trace(request, morpher, scorer)
            case requests.IdentityRequest():
                task = run_identity_grid(request, morpher, scorer)
            case requests.ReconstructionTableRequest():
                task = run_reconstruction_table(request, morpher, scorer, self.measure_lpips)
            case requests.DemorphRequest(reference=None):
                face = yield from self._resolve_image(request.image)
                task = demorphing.run_demorphing(request, face, self.get_demorpher(request.method), scorer)
            case requests.DemorphRequest():
                face, demorpher = (
                    (yield from self._resolve_image(request.image)),
                    self.get_reference_demorpher(request.model),
                )
                task = demorphing.run_reference_demorphing(request, face, demorpher, morpher.model, scorer)
            case requests.DetectRequest():
                face, live = (
                    (yield from self._resolve_image(request.image)),
                    request.live.face if request.live else None,
                )
                # The D-MAD error rates were measured with the shipped compact model.
                inputs = DetectorInput(
                    face, live, scorer, self.get_detector, lambda: self.get_reference_demorpher("compact")
                )
                task = run_detection(request, inputs)
            case StudyRequest():
                task = run_study(request, morpher.model, scorer, self.lpips if LPIPS_ARTIFACT.is_installed else None)
        return (yield from task)

    def estimate_seconds(self, request: requests.Request) -> float | None:
        """Estimate the duration of `request` if its model is slow on this device. Otherwise return None."""
        morpher = self.get_morpher(request.model)
        passes = count_passes(request, morpher)
        return passes * morpher.model.seconds_per_pass if passes and morpher.model.seconds_per_pass else None

    def describe(self, model: str | None = None) -> str:
        """Describe `model` (default: this Lab's), the matchers and their devices, and why a present GPU is unused."""
        runtime = generation.get_runtime(self.get_model(model), self.scorer)
        if self.device.type != "cpu":
            matchers = tuple(f"{matcher.name} ({matcher.describe_runtime()})" for matcher in self.scorer.matchers)
            runtime = runtime._replace(matchers=matchers)
        return " ".join(filter(None, [describe_runtime(runtime), self._device_fallback]))

    def create_settings(self, preset: str | None = None, *, model: str | None = None, **changes: Any) -> Settings:
        """Create the settings of `preset` for `model` (default: this Lab's), with `changes` applied."""
        return create_settings(self.get_model_spec(model), preset, **changes)

    def load_face(self, source: FaceSource, role: str = "Photo") -> Face:
        """Read and align the face in `source`, from the cache if possible. Errors name the photo by its `role`."""
        return source if isinstance(source, Face) else self._align_cached(source, role)

    def load_input(
        self,
        source: FaceSource,
        role: str = "Photo",
        name: str = "A",
        argument: str | None = None,
        subject: str | None = None,
        credit: str | None = None,
    ) -> FaceInput:
        """Load `source` as `load_face` does, with the other arguments as the attributes of a `FaceInput`."""
        default = str(source) if isinstance(source, str | os.PathLike) else f"{name}.jpg"
        return FaceInput.from_face(self.load_face(source, role), name, argument or default, subject, credit)

    def measure_lpips(self, first: Image.Image, second: Image.Image) -> float | None:
        """Compute the LPIPS distance between two images, or return None until its backbone is fetched."""
        return self._measure_cached(first, second) if LPIPS_ARTIFACT.is_installed else None

    @property
    def lpips(self) -> Lpips:
        """The LPIPS network. Raises `InputError` until it is fetched."""
        return self._load_once(load_lpips, self.device)

    @property
    def default_demorph_method(self) -> str:
        """The method that reads the `demorpher` file, or else "sdemorph"."""
        return get_default_method(self.options.demorpher)

    def get_model_spec(self, model: str | None = None) -> ModelSpec:
        """Return the registry entry of `model` (default: this Lab's) without loading its weights."""
        return resolve_model(model or self.default_model)[0]

    def get_model(self, model: str | None = None, precision: str | None = None) -> Model:
        """Return `model` at `precision`, loading it on first use. Both default to this Lab's."""
        return self._load_once(
            load_model, model or self.default_model, self.device, precision or self.options.precision
        )

    def get_morpher(self, model: str | None = None) -> Morpher:
        """Return the shared morpher of `model` (default: this Lab's)."""
        morpher: Morpher = self._create_cached(self._create_morpher, model or self.default_model)
        return morpher

    def get_reference_demorpher(self, model: str | None = None) -> ReferenceDemorpher:
        """Return the shared reference-based de-morpher of `model` (default: this Lab's)."""
        demorpher: ReferenceDemorpher = self._create_cached(ReferenceDemorpher, model or self.default_model)
        return demorpher

    def get_demorpher(self, method: str | None = None) -> Demorpher:
        """Return the de-morpher of `method` (default: `default_demorph_method`), loading it on first use."""
        return self._load_once(
            load_demorpher, method or self.default_demorph_method, self.options.demorpher, self.device
        )

    def get_detector(self) -> SingleImageDetector:
        """Return the S-MAD detector, loading it on first use."""
        return self._load_once(SingleImageDetector, self.options.detector, self.device)

    def _create_morpher(self, model: Model) -> Morpher:
        return Morpher(model, example_names=self.example_names)

    def _load_once[Component](self, load: Callable[..., Component], *arguments: object) -> Component:
        component: Component = self._load_cached(load, *arguments)
        return component

    def _report[Report: views.Report](self, report_class: type[Report], request: requests.Request) -> Report:
        return report_class.from_result(run_to_completion(self.run(request)))

    def _resolve_image(self, image: FaceInput | requests.MorphRequest) -> Task[Face]:
        if isinstance(image, FaceInput):
            return image.face
        morph = yield from generation.generate_morph(image, self.get_morpher(image.model), self.scorer)
        return self.load_face(morph.image, "The morph")

    def _resolve_settings(self, source: SettingsSource) -> Settings:
        if isinstance(source, Settings):
            return source
        return self.create_settings(source) if isinstance(source, str) else self.create_settings(**source)

    def _get_pair_fields(
        self,
        a: FaceSource,
        b: FaceSource,
        second_a: FaceSource | None = None,
        second_b: FaceSource | None = None,
        preset: str | None = None,
        **changes: Any,
    ) -> dict[str, Any]:
        settings = create_settings(self.get_model_spec(), preset, **changes)
        pair = PairInput(
            a=self.load_input(a, "Photo A", "A"),
            b=self.load_input(b, "Photo B", "B"),
            probe_a=None if second_a is None else self.load_input(second_a, "Second photo of A", "A2"),
            probe_b=None if second_b is None else self.load_input(second_b, "Second photo of B", "B2"),
        )
        return {"model": self.default_model, "pair": pair, "settings": settings}
