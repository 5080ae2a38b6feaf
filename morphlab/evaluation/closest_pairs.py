"""SYN-MAD 2022's pairing rule: the most similar pairs of subjects within each group."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from morphlab.datasets.pairs import PairEntry
from morphlab.datasets.subjects import Subject
from morphlab.errors import InputError
from morphlab.evaluation.workers import WorkerPool
from morphlab.recognition.matchers import Matcher
from morphlab.tasks import Progress, Task


def find_closest_pairs(
    subjects: Sequence[Subject], count: int, groups: Mapping[str, str], matcher: Matcher, pool: WorkerPool
) -> Task[list[PairEntry]]:
    """Select the `count` most similar pairs of each group.

    Args:
        subjects: The candidates.
        count: The number of pairs per group.
        groups: Each subject's group, by name. Subjects without one form a group together.
        matcher: The matcher that ranks the pairs. It must be one of `pool.matchers`.
        pool: Computes the embeddings.

    Returns:
        The pairs by group and decreasing similarity, then one entry with a problem per unusable subject.
    """
    members, problems = defaultdict(list), []
    jobs = [pool.submit_photo(subject.photo, subject.name) for subject in subjects]
    for done, (subject, job) in enumerate(zip(subjects, jobs, strict=True)):
        yield Progress("Reading subjects", done, len(subjects))
        try:
            if (embedding := job.value.embeddings[matcher.name]) is None:
                raise InputError(f"{matcher.name} detects no face in the photo of {subject.name}.")
            members[groups.get(subject.name, "")].append((subject, embedding))
        except InputError as error:
            problems.append(PairEntry(subject.name, problem=str(error)))
    pairs = []
    for _, group in sorted(members.items()):
        embeddings = np.stack([embedding for _, embedding in group])
        similarities = np.stack([matcher.compute_similarity(embedding, embeddings) for embedding in embeddings])
        rows, columns = np.triu_indices(len(group), 1)
        ranking = np.argsort(-similarities[rows, columns], kind="stable")[:count]
        pairs += [(group[rows[index]][0], group[columns[index]][0]) for index in ranking]
    return [PairEntry(f"pair {number}", pair) for number, pair in enumerate(pairs, 1)] + problems
