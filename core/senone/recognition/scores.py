"""Decoding the scores of anyone's model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Any, Self

import numpy as np

from senone.confidence.policy import Policy
from senone.errors import Problem, SenoneError
from senone.graph.exchange import read_graph
from senone.interfaces import BatchDecoder, Floats, Hypothesis, Place, SearchSettings
from senone.kernels import handful, in_threads
from senone.language.knowledge import Language
from senone.language.text import Normalizer

from . import foreign
from .heard import Heard, Wanted
from .hotwords import Hotwords, with_hotwords
from .loading import ctc_parts, with_words
from .request import PathLike, Request
from .scoring import Scoring
from .searching import Searcher
from .verdict import Judge

NAME = "ScoreDecoder"
MASKED = np.float32(-1e4)
FRAMES_AT_ONCE = 2000
"""Short utterances go to a thread several at a time."""


@dataclass(frozen=True)
class ScoreDecoder:
    searcher: Searcher
    judge: Judge
    columns: int | None
    """How many the scores must have. With None, any that cover the graph's will do."""
    notes: tuple[Problem, ...] = ()
    """What had to be left out of the LM."""
    without_hotwords: tuple[Searcher, Language] | None = None

    @classmethod
    def for_ctc(
        cls,
        tokens: Sequence[str] | Mapping[str, int],
        blank: int | str | None = None,
        separator: str | None = None,
        lm: PathLike | None = None,
        *,
        lexicon: PathLike | None = None,
        rescore: PathLike | None = None,
        grammar: PathLike | None = None,
        hotwords: Hotwords | None = None,
        vocabulary: str = "open",
        frame_rate: float = 50.0,
        text: Mapping[str, Any] | None = None,
        device: str | None = None,
        **options: Any,
    ) -> Self:
        """`tokens` are characters or word pieces, in the order of the columns or mapped to them.

        `separator` is the token between words, or what the first piece of a word begins with. The
        usual blanks and separators are found. `options` are the decoder's, such as `beam`.
        """
        if isinstance(tokens, Mapping):
            names = {column: token for token, column in tokens.items()}
            tokens = [names.get(column, "") for column in range(max(names, default=-1) + 1)]
        if isinstance(blank, str) and blank not in tokens:
            raise SenoneError(f"The blank, {blank!r}, is not one of the tokens.")
        blank = [*tokens].index(blank) if isinstance(blank, str) else blank
        blank = foreign.blank_of(tokens) if blank is None else int(blank)
        # Some toolkits leave the blank out of the list, and give it the last column.
        tokens = [*tokens, ""] if blank == len(tokens) else tokens
        settings = [f"language.vocabulary={vocabulary}", *_settings(options)]
        files = {"lm": lm, "lexicon": lexicon, "rescore": rescore, "grammar": grammar}
        request, notes = Request.of(NAME, settings, None, device, **files), list[Problem]()
        parts = ctc_parts(request, tokens, blank, separator, frame_rate, text)
        passes, weights, graph, rescoring = with_words(parts, request, notes)
        searcher, judge = passes.searcher(graph(), weights, rescoring), passes.judge(Policy())
        made = cls(searcher, judge, len(tokens), (*notes,), (searcher, passes.language))
        return made if hotwords is None else made.with_hotwords(hotwords)

    @classmethod
    def for_graph(
        cls,
        graph: PathLike,
        words: PathLike | None = None,
        *,
        columns: Sequence[int] | None = None,
        blank: int | None = None,
        frame_rate: float = 100.0,
        device: str | None = None,
        **options: Any,
    ) -> Self:
        """An OpenFst graph, and its table of words if that is not the words.txt beside it.

        Input `i` reads the column `i - 1`, or `columns[i - 1]`. For a CTC graph, `blank` is that
        column; for an HMM's, the option `look_ahead=0.03` is faster.
        """
        decoding = read_graph(Path(graph), Path(words) if words else None, columns)
        outputs = int(decoding.graph.arcs["input"].max(initial=0)) + 1
        head = foreign.Scores(
            foreign.plain_units(max(outputs, (blank or 0) + 1), frame_rate, blank)
        )
        request = Request.of(NAME, _settings(options), None, device)
        decoder = request.decoder({"use": "viterbi", "look_ahead": 0}, {}, Place(NAME))
        settings = SearchSettings(**{"lm_weight": 1.0} | decoder.options.fixed_weights)
        searcher = Searcher(head, decoder, decoding, Normalizer(), settings)
        return cls(searcher, Judge(searcher.normalizer, Policy()), None)

    def with_hotwords(self, hotwords: Hotwords) -> Self:
        """Another decoder, which favours these in place of any that this one has."""
        if not self.without_hotwords:
            raise SenoneError("Hotwords need the model's tokens. Use ScoreDecoder.for_ctc.")
        graph = with_hotwords(*self.without_hotwords, hotwords)
        return replace(self, searcher=replace(self.searcher, graph=graph))

    def decode(
        self,
        scores: Any,
        lengths: Any = None,
        *,
        nbest: int = 0,
        lattices: bool = False,
        confidence: bool = False,
        threads: int | None = None,
    ) -> list[Hypothesis]:
        """One result for each utterance. `scores` is a list of (frames, columns) matrices, or one
        (utterances, frames, columns) array with the real `lengths`; of NumPy or torch."""
        searcher, stays = self.searcher, isinstance(self.searcher.decoder, BatchDecoder)
        matrices = _matrices(scores, lengths, stays)
        wanted = self.judge.wanting(Wanted(nbest, lattices, confidence))

        def result(number: int, heard: Heard) -> Hypothesis:
            seconds = len(matrices[number]) / searcher.head.units.frame_rate
            return self.judge.result(str(number), [heard], seconds, wanted)

        def decode(number: int) -> Hypothesis:
            return result(
                number, searcher.hear([self._checked(matrices[number], number)], 0, wanted)
            )

        if stays:
            scoring = replace(Scoring.of(matrices), many=partial(self._checked_together, matrices))
            return [*starmap(result, enumerate(searcher.hear_each(scoring, wanted)))]
        if threads == 1 or len(matrices) < 2:
            return [*map(decode, range(len(matrices)))]
        together = handful([*map(len, matrices)], FRAMES_AT_ONCE)
        return [*in_threads(decode, range(len(matrices)), threads, together)]

    def _checked_together(self, matrices: list[Any], numbers: Sequence[int], _: str) -> list[Any]:
        """Only scores that are out of the ordinary leave the device, to be mended or refused."""
        decoder, outputs = self.searcher.decoder, self.searcher.head.units.outputs
        assert isinstance(decoder, BatchDecoder)
        own = [matrices[number] for number in numbers]
        if len({np.shape(x)[1:] for x in own}) == 1 and self._fits(np.shape(own[0])):
            joined = decoder.joined(own)
            if len(joined) and MASKED <= float(joined.min()) < 0 and float(joined.max()) < np.inf:
                return [joined]
        checked = [self._checked(_as_array(matrices[number]), number) for number in numbers]
        return [matrix[:, :outputs] for matrix in checked]

    def _fits(self, shape: tuple[int, ...]) -> bool:
        outputs = self.searcher.head.units.outputs
        return len(shape) == 2 and shape[1] >= outputs and self.columns in (None, shape[1])

    def _checked(self, scores: Any, number: int) -> Floats:
        """The search is the same whatever is added to a frame, so logits need no softmax."""
        matrix = np.ascontiguousarray(scores, np.float32)
        if not self._fits(matrix.shape):
            raise SenoneError(
                f"The scores of utterance {number} have the shape {matrix.shape}, and should have"
                f" (frames, {self.searcher.head.units.outputs})."
            )
        if not len(matrix):
            return matrix
        if not (peak := matrix.max()) < np.inf:
            raise SenoneError(f"The scores of utterance {number} hold {peak}.")
        least = matrix.min()
        if least >= 0 and 0 < peak <= 1 and np.allclose(matrix.sum(axis=1), 1, atol=0.02):
            return np.log(np.maximum(matrix, np.finfo(np.float32).tiny))
        if least < MASKED:  # Some path must always be left. A frame that is all masked is a blank.
            matrix, blank = np.maximum(matrix, MASKED), self.searcher.head.units.blank
            matrix[(matrix == MASKED).all(axis=1), slice(None) if blank is None else blank] = 0
        return matrix


def _settings(options: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(f"decoder.{name}={value}" for name, value in options.items() if value is not None)


def _matrices(scores: Any, lengths: Any, keeps_tensors: bool) -> list[Any]:
    if not isinstance(scores, list | tuple):
        scores = scores if keeps_tensors else _as_array(scores)
        scores = scores[None] if np.ndim(scores) == 2 else scores
    matrices = [*scores] if keeps_tensors else [*map(_as_array, scores)]
    if lengths is None:
        return matrices
    counts = np.atleast_1d(_as_array(lengths)).tolist()
    are_shares = max(counts, default=0) == 1 < max(map(len, matrices), default=0)
    if (
        are_shares
        or len(counts) != len(matrices)
        or not all(
            count == int(count) and 0 <= count <= len(matrix)
            for count, matrix in zip(counts, matrices, strict=True)
        )
    ):
        raise SenoneError(
            f"There should be {len(matrices):,} lengths, each a count of frames of scores, up to"
            f" {max(map(len, matrices), default=0):,}. Put the batch first:"
            " (utterances, frames, columns)."
        )
    return [matrix[: int(count)] for matrix, count in zip(matrices, counts, strict=True)]


def _as_array(values: Any) -> Any:
    return values.detach().cpu().float().numpy() if hasattr(values, "detach") else values
