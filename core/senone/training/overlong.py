"""Transcripts that have more HMM states than their audio has frames."""

from collections.abc import Sequence

import numpy as np

from senone.errors import Problem, SenoneError, counted
from senone.hmm.topology import fewest_frames, least_duration
from senone.interfaces import Array, Ints, Units, Utterance
from senone.language.vocabulary import Vocabulary

MOST_SKIPPED = 0.25
MOST_NAMED = 10
LOW_RATE = 60


def find_overlong(
    utterances: Sequence[Utterance],
    words: Sequence[Ints],
    frames: Array,
    vocabulary: Vocabulary,
    units: Units,
) -> tuple[Array, list[Problem]]:
    """Which utterances to skip, and a note of them. Many such is an error."""
    overlong = is_overlong(words, frames, vocabulary, units)
    skipped = [utterances[number] for number in np.flatnonzero(overlong).tolist()]
    if len(skipped) > MOST_SKIPPED * len(utterances):
        unit, each = "phone" if units.piece_scores is None else "unit", least_duration(units)
        remedy = "Check that they match, and that times are in seconds."
        if units.frame_rate < LOW_RATE:
            larger = ", or use larger units such as pieces" if units.topology == "ctc" else ""
            remedy = f"Subsample less{larger}. If that is not the cause, c{remedy[1:]}"
        raise SenoneError(
            f"{len(skipped):,} of {len(utterances):,} transcripts are too long for their audio, as"
            f" is this one: a {unit} takes {counted(each, 'frame')}, at {units.frame_rate:.3g} a"
            f" second. {remedy}",
            skipped[0].place,
        )
    return overlong, naming("Skipped, as the audio is too short for the transcript", skipped)


def is_overlong(
    words: Sequence[Ints], frames: Array, vocabulary: Vocabulary, units: Units
) -> Array:
    needed = [fewest_frames(vocabulary.shortest_phones(sentence), units) for sentence in words]
    return np.asarray(np.array(needed) > frames)


def naming(what: str, utterances: Sequence[Utterance]) -> list[Problem]:
    """A note that counts and names the utterances, if there are any."""
    if not utterances:
        return []
    names = [u.id for u in utterances[:MOST_NAMED]] + ["..."] * (len(utterances) > MOST_NAMED)
    message = f"{what}: {counted(len(utterances), 'utterance')} ({', '.join(names)})."
    return [Problem(message, utterances[0].place)]
