"""The quiz's questions, and the QR code with which a room joins it."""

import random
import secrets
from dataclasses import dataclass, field

import cv2
import numpy as np
from PIL import Image

from morphlab.datasets.examples import SIMILAR_PAIRS
from morphlab.detection.registry import SMAD
from morphlab.experiments.requests import DetectRequest, FaceInput, MorphRequest, PairInput
from morphlab.experiments.results import DetectionResult
from morphlab.faces.frame import FRAME_SIZE, Array, lerp, to_image
from morphlab.faces.masks import create_hull_mask
from morphlab.io.provenance import mark_synthetic
from morphlab.lab import Lab
from morphlab.tasks import Task
from morphlab.ui.components.look_alikes import create_attack_request, sample_look_alikes
from morphlab.ui.subjects import SubjectCatalog, SubjectFaces

MASK_GRAY = 128


@dataclass(frozen=True)
class QuizImage:
    """An image to judge: its `detection`, and the `masked` copy that is displayed until the answer is revealed."""

    detection: DetectionResult
    masked: Image.Image


@dataclass(frozen=True)
class Question:
    """One question. With two `images` it asks which is the morph; with one, whether that image is a morph.

    Attributes:
        answer: The index of the morph in `images`; for a single image, 1 if it is a morph.
        pair: The two contributors of the morph.
        excluded_detectors: The names of the detectors whose decisions are meaningless for these images.
        votes: The choice of each voter in the room, by visitor id.
    """

    images: list[QuizImage]
    answer: int
    pair: PairInput
    excluded_detectors: tuple[str, ...]
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    votes: dict[str, int] = field(default_factory=dict)

    @property
    def prompt(self) -> str:
        """The question in words."""
        return "Which is the morph?" if len(self.images) == 2 else "Is the passport photo bona fide, or a morph?"

    @property
    def choices(self) -> tuple[str, str]:
        """The labels of answers 0 and 1."""
        return ("The first", "The second") if len(self.images) == 2 else ("Bona fide", "A morph")

    def count_votes(self) -> list[int]:
        """Return the number of votes for each of the two choices."""
        choices = list(self.votes.values())
        return [choices.count(0), choices.count(1)]


def create_question(lab: Lab, catalog: SubjectCatalog) -> Task[Question]:
    """Create a question about a morph of look-alikes: real subjects if `catalog` has enough, and otherwise examples."""
    real_subjects, answer = (yield from sample_look_alikes(lab, catalog)), random.randrange(2)
    a, b, *others = real_subjects or map(catalog.load_subject, random.sample(random.choice(SIMILAR_PAIRS), 2))
    request, bona_fide = create_attack_request(lab, a, b), others[0] if others else a

    def examine(image: FaceInput | MorphRequest, subject: SubjectFaces, landmarks: Array) -> Task[QuizImage]:
        detection = yield from lab.run(
            DetectRequest(model=request.model, image=image, live=subject.create_inputs("A")[1])
        )
        return QuizImage(detection, mask_periphery(detection.image, landmarks))

    # Both images are always examined, so that the duration does not reveal the answer.
    morph = yield from examine(request, a, (a.face.landmarks + b.face.landmarks) / 2)
    photo = yield from examine(bona_fide.create_inputs("A")[0], bona_fide, bona_fide.face.landmarks)
    images = [photo, morph] if answer else [morph, photo]
    # To S-MAD, a composite example is a morph.
    return (
        Question(images, answer, request.pair, ())
        if others
        else Question(images[1:], answer, request.pair, (SMAD.name,))
    )


def mask_periphery(image: Image.Image, landmarks: Array) -> Image.Image:
    """Replace everything outside `landmarks` with gray. Morphs and bona fide photos get the same metadata."""
    mask = create_hull_mask(landmarks, -0.07, -0.02, FRAME_SIZE, 1.0)[..., None]
    pixels = np.asarray(image, np.float32)
    return mark_synthetic(to_image(lerp(np.full_like(pixels, MASK_GRAY), pixels, mask)), "quiz image", {})


def render_qr_code(text: str) -> Image.Image:
    """Render `text` as a QR code with 8 px modules and the standard margin of 4 modules."""
    modules = np.pad(cv2.QRCodeEncoder.create().encode(text), 2, constant_values=255)  # OpenCV's margin is 2
    return Image.fromarray(modules.repeat(8, axis=0).repeat(8, axis=1))
