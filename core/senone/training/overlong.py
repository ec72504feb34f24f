"""Transcripts that need more frames than their audio gives."""

from collections.abc import Sequence

import numpy as np

from senone.errors import Problem, SenoneError, counted
from senone.hmm.topology import fewest_frames, least_duration
from senone.interfaces import Array, Ints, Utterance
from senone.recognition.passes import Passes

from .assembly import Assembly

MOST_SKIPPED = 0.25
MOST_NAMED = 10


def find_overlong(
    utterances: Sequence[Utterance], words: Sequence[Ints], lengths: Array, parts: Assembly
) -> tuple[Array, list[Problem]]:
    """Which utterances to skip, and a note of them. Many such is an error."""
    overlong, units = is_overlong(words, lengths, parts.passes), parts.passes.head.units
    skipped = [utterances[number] for number in np.flatnonzero(overlong).tolist()]
    if len(skipped) > MOST_SKIPPED * len(utterances):
        unit = "phone" if units.piece_scores is None else "unit"
        cause, remedy = "", "Check that they match, and that times are in seconds."
        if (factor := parts.frontend.frame_rate / units.frame_rate) > 1:
            larger = ", or use larger units such as pieces" if units.states < 3 else ""
            cause = f" after subsampling by a factor of {factor:.3g}"
            remedy = f"Subsample less{larger}. If that is not the cause, c{remedy[1:]}"
        raise SenoneError(
            f"{len(skipped):,} of {len(utterances):,} transcripts are too long for their audio, as"
            f" is this one: a {unit} takes {counted(least_duration(units), 'frame')}, at"
            f" {units.frame_rate:.3g} a second{cause}. {remedy}",
            skipped[0].place,
        )
    return overlong, naming("Skipped, as the audio is too short for the transcript", skipped)


def is_overlong(words: Sequence[Ints], lengths: Array, passes: Passes) -> Array:
    """`lengths` are in frames of features."""
    phones = map(passes.vocabulary.shortest_phones, words)
    units = [head.units for head in passes.model.heads.values()]
    needed = np.array([max(fewest_frames(own, one) for one in units) for own in phones])
    return np.asarray(needed > passes.head.frames(lengths))


def naming(what: str, utterances: Sequence[Utterance]) -> list[Problem]:
    """A note that counts and names the utterances, if there are any."""
    if not utterances:
        return []
    names = [u.id for u in utterances[:MOST_NAMED]] + ["..."] * (len(utterances) > MOST_NAMED)
    message = f"{what}: {counted(len(utterances), 'utterance')} ({', '.join(names)})."
    return [Problem(message, utterances[0].place)]
