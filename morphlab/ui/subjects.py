"""The subjects that a visitor can choose: the examples, those of --faces, and the London set once it is fetched."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cachetools import LRUCache

from morphlab.datasets.examples import EXAMPLES_DIRECTORY
from morphlab.datasets.london import LONDON
from morphlab.datasets.subjects import Subject, find_subjects
from morphlab.errors import InputError
from morphlab.experiments.requests import EXAMPLES_CREDIT, LONDON_CREDIT, FaceInput
from morphlab.faces.face import Face
from morphlab.lab import Lab

_CACHED_SUBJECT_COUNT = 32


@dataclass(frozen=True)
class SubjectFaces:
    """The aligned photo and probe of one subject.

    Attributes:
        name: The name on the page.
        dataset_name: The name in its own directory, by which trained weights know it. None for an upload.
    """

    name: str
    face: Face
    probe: Face | None = None
    dataset_name: str | None = None
    credit: str | None = None

    @property
    def is_example(self) -> bool:
        """Whether it is one of the bundled composites."""
        return self.credit == EXAMPLES_CREDIT

    def create_inputs(self, letter: str) -> tuple[FaceInput, FaceInput | None]:
        """Return the photo and the probe as inputs. A command gets a placeholder such as A.jpg, never a server path."""

        def create_input(face: Face, example_suffix: str, placeholder: str) -> FaceInput:
            argument = f"example:{self.name}{example_suffix}" if self.is_example else placeholder
            return FaceInput.from_face(face, self.name, argument, self.dataset_name, self.credit)

        probe = create_input(self.probe, ":second", f"{letter}2.jpg") if self.probe else None
        return create_input(self.face, "", f"{letter}.jpg"), probe


class SubjectCatalog:
    """Subjects by their names on the page. Call the methods that load faces on the worker thread."""

    def __init__(self, lab: Lab, host_subjects: Sequence[Subject]) -> None:
        self._lab, self._host_subjects = lab, host_subjects
        self._cache: LRUCache[str, SubjectFaces] = LRUCache(_CACHED_SUBJECT_COUNT)
        self.reload()

    def reload(self) -> None:
        """List the subjects again, after a download."""
        entries: dict[str, tuple[Subject, str | None]] = {
            subject.name: (subject, EXAMPLES_CREDIT) for subject in find_subjects(EXAMPLES_DIRECTORY)
        }
        for subject in self._host_subjects:
            entries[f"{subject.name} ({subject.photo.name})" if subject.name in entries else subject.name] = (
                subject,
                None,
            )
        london = find_subjects(LONDON.path) if LONDON.is_installed else []
        self._entries = entries | {f"London {subject.name}": (subject, LONDON_CREDIT) for subject in london}

    @property
    def names(self) -> list[str]:
        """The names on the page."""
        return list(self._entries)

    def list_photos(self) -> tuple[tuple[str, Path], ...]:
        """Return the name and the photo of each subject."""
        return tuple((name, subject.photo) for name, (subject, _) in self._entries.items())

    def is_public(self, name: str) -> bool:
        """Return whether `name` belongs to a published data set, and so may appear in a URL."""
        return name in self._entries and self._entries[name][1] is not None

    def find_name(self, dataset_name: str) -> str | None:
        """Return the page's name of the subject that trained weights know as `dataset_name`."""
        return next((name for name, (subject, _) in self._entries.items() if subject.name == dataset_name), None)

    def list_real_subjects(self) -> dict[str, Subject]:
        """Return the subjects that are not composites, by name."""
        return {name: subject for name, (subject, credit) in self._entries.items() if credit != EXAMPLES_CREDIT}

    def load_subject(self, name: str) -> SubjectFaces:
        """Return the faces of the subject `name`, or raise `InputError` if it is unknown or a photo is unusable."""
        if name not in self._entries:
            raise InputError(f"This server has no subject named {name!r}.")
        if name not in self._cache:
            subject, credit = self._entries[name]
            face = self._lab.load_face(subject.photo, f"Photo of {name}")
            probe = self._lab.load_face(subject.probe, f"Probe of {name}") if subject.probe else None
            self._cache[name] = SubjectFaces(name, face, probe, subject.name, credit)
            if credit == EXAMPLES_CREDIT:
                self._lab.example_names[face.key] = name
        return self._cache[name]
