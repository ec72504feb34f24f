"""Transcripts that have more HMM states than their audio has frames."""

from collections.abc import Sequence

import numpy as np

from senone.errors import Problem, SenoneError, counted
from senone.interfaces import Array, Ints, Units, Utterance
from senone.language.vocabulary import Vocabulary

MOST_SKIPPED = 0.25
MOST_NAMED = 10


def find_overlong(
    utterances: Sequence[Utterance],
    words: Sequence[Ints],
    frames: Array,
    vocabulary: Vocabulary,
    units: Units,
) -> tuple[Array, list[Problem]]:
    """Which utterances to skip, and a note of them. Many such is an error."""
    phones = np.array([vocabulary.fewest_phones[sentence].sum() for sentence in words])
    overlong = np.maximum(phones, 1) * units.states > frames
    skipped = [utterances[number] for number in np.flatnonzero(overlong).tolist()]
    if len(skipped) > MOST_SKIPPED * len(utterances):
        raise SenoneError(
            f"{len(skipped):,} of {len(utterances):,} transcripts are too long for their audio, as"
            f" is this one: a phone takes {units.states} frames, at {units.frame_rate:g} a second."
            " Check that they match, and that times are in seconds.",
            skipped[0].place,
        )
    return overlong, naming("Skipped, as the audio is too short for the transcript", skipped)


def naming(what: str, utterances: Sequence[Utterance]) -> list[Problem]:
    """A note that counts and names the utterances, if there are any."""
    if not utterances:
        return []
    names = [u.id for u in utterances[:MOST_NAMED]] + ["..."] * (len(utterances) > MOST_NAMED)
    message = f"{what}: {counted(len(utterances), 'utterance')} ({', '.join(names)})."
    return [Problem(message, utterances[0].place)]
