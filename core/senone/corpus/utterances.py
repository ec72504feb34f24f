"""Taking an utterance's audio whole, and naming one that cannot be read."""

from collections.abc import Iterable

import numpy as np

from senone.errors import Problem, SenoneError
from senone.interfaces import Floats, Utterance

LONGEST_SECONDS = 600


def too_long(longest_seconds: int) -> SenoneError:
    return SenoneError(
        f"A transcribed utterance may last {longest_seconds // 60} minutes here."
        " Give this one in segments, with start and end times."
    )


def joined(blocks: Iterable[Floats], rate: int, longest_seconds: int) -> Floats:
    """An utterance that has to be taken whole, because its transcript has no times."""
    held, room = [np.zeros(0, np.float32)], longest_seconds * rate
    for block in blocks:
        held.append(block)
        room -= len(block)
        if room < 0:
            raise too_long(longest_seconds)
    return np.concatenate(held)


def unreadable(utterance: Utterance, error: SenoneError) -> Problem:
    """Names the manifest's line as well as the recording."""
    problem = error.problems[0]
    if problem.place is None or problem.place.file == utterance.place.file:
        return Problem(problem.message, utterance.place)
    return Problem(f"{problem.place}: {problem.message}", utterance.place)
