"""Detects a de-morphed output that resembles a training subject more than it resembles the input."""

from collections.abc import Sequence

from PIL import Image

from morphlab.demorphing.base import Demorpher
from morphlab.recognition.scorer import Scorer


def find_nearer_subjects(
    demorpher: Demorpher, scorer: Scorer, input_image: Image.Image, outputs: Sequence[Image.Image]
) -> tuple[str | None, ...]:
    """Return, for each of `outputs`, the training subject that it is nearer to than to `input_image`, or None.

    Args:
        demorpher: Supplies the training subjects' embeddings, which are dlib's.
        scorer: Computes and caches the embeddings.
        input_image: The aligned image that was de-morphed.
        outputs: The de-morpher's outputs.
    """
    matcher = scorer.dlib_matcher

    def find_nearer_subject(output: Image.Image) -> str | None:
        embedding = scorer.get_embedding(matcher, output)
        if embedding is None or not demorpher.subject_embeddings:
            return None
        similarity, subject = max(
            (float(matcher.compute_similarity(embedding, embeddings).max()), subject)
            for subject, embeddings in demorpher.subject_embeddings.items()
        )
        return subject if similarity > (scorer.compute_similarity(output, input_image, matcher) or 0) else None

    return tuple(map(find_nearer_subject, outputs))
