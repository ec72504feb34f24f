"""A format's contract."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from senone.interfaces import (
    WORD_ARC,
    Audio,
    DocumentFormat,
    Hypothesis,
    Place,
    Registration,
    Utterance,
    Word,
    WordLattice,
)

from .samples import Make, require

WORDS = Word("да", 0.1, 0.5, 0.9), Word("好", 0.5, 0.9)
LATTICE = WordLattice(
    ("", "да", "好"), np.array([0.1, 0.5, 0.9]), np.array([(0, 1, 1, 0), (1, 2, 2, 0)], WORD_ARC)
)
HEARD = Hypothesis("call", "да 好", WORDS, 1.0, lattices=(LATTICE,), verified=((0, 2),))
UTTERANCE = Utterance("call", Audio(Path("call.wav")), None, None, Place("call.wav"))


def check_format(make: Make, registration: Registration) -> None:
    def written(result: Hypothesis) -> str:
        if isinstance(writer, DocumentFormat):
            return writer.render([(UTTERANCE, result)])
        text = writer.render_for(UTTERANCE, result)
        require(isinstance(text, str) and text[-1:] in "\n", "Each line is to end in a newline.")
        return str(text)

    writer = make()
    text = written(HEARD).lower()
    require(all(word.word in text for word in WORDS), "Words are to be written in their script.")
    silence = written(replace(HEARD, text="", words=(), lattices=(), verified=())).lower()
    require(not any(word.word in silence for word in WORDS), "It kept an earlier result's words.")
