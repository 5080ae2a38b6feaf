"""Morphs batches of aligned faces by any method, and caches registrations, latents and results."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType

import torch
from cachetools import LRUCache, cached
from torch import Tensor

from morphlab.faces.face import Face
from morphlab.faces.frame import Array
from morphlab.faces.registration import RegisteredPair, register_faces
from morphlab.models.model import Model
from morphlab.models.tensors import to_channels_last_arrays, to_pixel_arrays, to_tensor
from morphlab.morphing import dim
from morphlab.morphing.baselines import create_baseline_morph
from morphlab.morphing.precomputed import CacheKey, PrecomputedStates
from morphlab.morphing.settings import Settings
from morphlab.tasks import Task


@dataclass(frozen=True)
class Morph:
    """A morph or a reconstruction.

    Attributes:
        pixels: Float pixels of shape (256, 256, 3) in [0, 255].
        nfe: The number of function evaluations behind the pixels, including those of a cached encoding.
        solver_seconds: The time of those evaluations, divided equally among the items of a batch. It is NaN if some
            of them were precomputed.
        x_T: Shape (N, 256, 256, 3). For DiM, those of A, the blend and B; otherwise the decoder's input, if any.
        reused_encoding: Whether the latents were cached.
        is_cached: Whether the whole result was cached.
    """

    pixels: Array
    nfe: int = 0
    solver_seconds: float = 0.0
    x_T: Array | None = None
    reused_encoding: bool = False
    is_cached: bool = False


@dataclass(frozen=True)
class ModelInput:
    """One face or a pair, with the pair's registration if the settings ask for it."""

    faces: tuple[Face, ...]
    registered: RegisteredPair | None = None

    def to_tensor(self) -> Tensor:
        """Return the images that the model receives."""
        pair = self.registered
        return to_tensor([pair.pixels_a, pair.pixels_b] if pair else [face.pixels for face in self.faces])

    def composite(self, output: Array, blend: float) -> Array:
        """Composite the model's `output` into the photos if the pair is registered; otherwise return it unchanged."""
        return self.registered.compose(blend, output) if self.registered else output


class Morpher:
    """Morphs and reconstructs faces with one model. It may be shared between threads.

    Args:
        model: The diffusion autoencoder.
        pair_capacity: The number of pairs whose registration, latents and result are cached.
        face_capacity: The number of unregistered faces whose latents are cached.
        example_names: The faces for which `PrecomputedStates` are used. It may be filled later.
    """

    def __init__(
        self,
        model: Model,
        pair_capacity: int = 32,
        face_capacity: int = 64,
        example_names: Mapping[bytes, str] = MappingProxyType({}),
    ) -> None:
        self.model, self._lock = model, threading.Lock()
        self.precomputed = PrecomputedStates(model, example_names)
        self._latents: LRUCache[CacheKey, dim.LatentState] = LRUCache(pair_capacity + 8)
        self._face_latents: LRUCache[CacheKey, dim.LatentState] = LRUCache(face_capacity)
        self._results: LRUCache[CacheKey, Morph] = LRUCache(pair_capacity)
        self._register = cached(LRUCache(pair_capacity), lambda a, b: (a.key, b.key), self._lock)(register_faces)

    def morph_pairs(self, pairs: Sequence[tuple[Face, Face]], settings: Settings) -> Task[list[Morph]]:
        """Morph each of `pairs`. Those that are not cached are encoded as one batch and decoded as one batch."""
        return self._generate(pairs, settings)

    def reconstruct_faces(self, faces: Sequence[Face], settings: Settings) -> Task[list[Morph]]:
        """Encode and decode `faces` as one batch."""
        return self._generate([(face,) for face in faces], settings.for_reconstruction())

    def prepare_input(self, faces: tuple[Face, ...], settings: Settings) -> ModelInput:
        """Register the pair `faces` if `settings` requires it."""
        return ModelInput(faces, self._register(*faces) if settings.is_composited else None)

    def encode_pair(self, a: Face, b: Face, settings: Settings) -> Task[dim.LatentState]:
        """Return the latents of faces `a` and `b` as a batch of two, from the cache if possible."""
        return (yield from self._encode([self.prepare_input((a, b), settings)], settings))[0]

    def count_passes(self, a: Face, b: Face, *morphs: Settings) -> int:
        """Count the single-image model evaluations that `morphs` of `a` and `b` need, given what is cached."""
        counts = {}  # by cache key, so that a shared encoding counts once
        for settings in morphs:
            if settings.uses_model and (key := _get_result_key((a, b), settings)) not in self._results:
                counts[key] = 0 if self.precomputed.find_state(key) else settings.steps
                if settings.method == "dim" and not self._is_encoded((a, b), settings):
                    counts[dim.get_encoding_key(settings)] = 2 * settings.forward_steps
        return sum(counts.values())

    def export_states(self) -> dict[CacheKey, dim.LatentState]:
        """Return the cached latents and unregistered outputs, for `PrecomputedStates.write_states`."""
        decoded = {
            key: dim.LatentState(torch.empty(1, 0), to_tensor([morph.pixels]), morph.nfe)
            for key, morph in self._results.items()
            if morph.nfe
        }
        return {**self._latents, **self._face_latents, **decoded}

    def _generate(self, groups: Sequence[tuple[Face, ...]], settings: Settings) -> Task[list[Morph]]:
        def compute(missing: list[tuple[Face, ...]]) -> Task[list[Morph]]:
            inputs = [self.prepare_input(faces, settings) for faces in missing]
            if settings.uses_model:
                return (yield from self._run_model(inputs, settings))
            return [
                Morph(create_baseline_morph(item.faces[0], item.faces[1], settings, item.registered)) for item in inputs
            ]

        keys = [_get_result_key(faces, settings) for faces in groups]
        hits = [key in self._results for key in keys]
        morphs = yield from self._get_or_compute(self._results, dict(zip(keys, groups, strict=True)), compute)
        return [
            replace(morphs[key], reused_encoding=settings.method == "dim", is_cached=True) if hit else morphs[key]
            for key, hit in zip(keys, hits, strict=True)
        ]

    def _run_model(self, inputs: Sequence[ModelInput], settings: Settings) -> Task[list[Morph]]:
        reused = [settings.method == "dim" and self._is_encoded(item.faces, settings) for item in inputs]
        if settings.method == "noise":
            images = torch.cat([item.to_tensor() for item in inputs]).to(self.model.device)
            starts = dim.split_latents(dim.create_noised_blend(self.model, images, settings), len(inputs))
        else:
            starts = yield from self._encode(inputs, settings)
        x_T = [start.x for start in starts]
        if settings.method == "dim" and len(inputs[0].faces) == 2:
            starts = [
                dim.blend_latents(pair, settings.blend, settings.interpolation, settings.z_blend) for pair in starts
            ]
            x_T = [torch.cat([pair[:1], start.x, pair[1:]]) for pair, start in zip(x_T, starts, strict=True)]
        stored = len(inputs) == 1 and self.precomputed.find_state(_get_result_key(inputs[0].faces, settings))
        end = stored or (yield from dim.decode(self.model, dim.concatenate_latents(starts), settings))
        seconds = end.seconds / len(inputs)
        return [
            Morph(item.composite(output, settings.blend), end.nfe, seconds, to_channels_last_arrays(noise), is_reused)
            for item, output, noise, is_reused in zip(inputs, to_pixel_arrays(end.x), x_T, reused, strict=True)
        ]

    def _encode(self, inputs: Sequence[ModelInput], settings: Settings) -> Task[list[dim.LatentState]]:
        is_per_face = _is_cached_per_face(inputs[0].faces, settings)

        def compute(missing: list[ModelInput]) -> Task[list[dim.LatentState]]:
            # Padding to a power of two limits the number of CUDA graphs. Padding to at least 2 makes a face's latents
            # bit-identical whether or not its partner was cached.
            size = max(2, 1 << (len(missing) - 1).bit_length()) if is_per_face else len(missing)
            images = torch.cat([item.to_tensor() for item in (missing * 2)[:size]]).to(self.model.device)
            return dim.split_latents((yield from dim.encode(self.model, images, settings)), size)[: len(missing)]

        parts = [[ModelInput((face,)) for face in item.faces] if is_per_face else [item] for item in inputs]
        keyed = [[(_get_latent_key(part.faces, settings), part) for part in group] for group in parts]
        cache = self._face_latents if is_per_face else self._latents
        items = dict(entry for group in keyed for entry in group)
        latents = {key: state for key in items if (state := self.precomputed.find_state(key))}
        latents |= yield from self._get_or_compute(
            cache, {key: items[key] for key in items if key not in latents}, compute
        )
        return [dim.concatenate_latents([latents[key] for key, _ in group]) for group in keyed]

    def _is_encoded(self, faces: tuple[Face, ...], settings: Settings) -> bool:
        is_per_face = _is_cached_per_face(faces, settings)
        keys = [_get_latent_key(part, settings) for part in ([[face] for face in faces] if is_per_face else [faces])]
        cache = self._face_latents if is_per_face else self._latents
        return all(key in cache or self.precomputed.find_state(key) for key in keys)

    def _get_or_compute[Item, Value](
        self,
        cache: LRUCache[CacheKey, Value],
        items: Mapping[CacheKey, Item],
        compute: Callable[[list[Item]], Task[list[Value]]],
    ) -> Task[dict[CacheKey, Value]]:
        """Look up each key of `items`, and compute the values of all missing ones in one call."""
        with self._lock:
            values = {key: cache[key] for key in items if key in cache}
        if missing := {key: item for key, item in items.items() if key not in values}:
            values.update(zip(missing, (yield from compute(list(missing.values()))), strict=True))
            with self._lock:
                cache.update(values)
        return values


def _is_cached_per_face(faces: Sequence[Face], settings: Settings) -> bool:
    """Without registration or pre-morphing, a face has the same latents in every pair."""
    return len(faces) == 2 and not (settings.register or settings.pre_morph)


def _get_result_key(faces: Sequence[Face], settings: Settings) -> CacheKey:
    return *(face.key for face in faces), *settings.get_effective_values().items()


def _get_latent_key(faces: Sequence[Face], settings: Settings) -> CacheKey:
    return *(face.key for face in faces), *dim.get_encoding_key(settings)
