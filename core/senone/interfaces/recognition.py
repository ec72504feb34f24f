"""The frontend, the head and the decoder: the way from samples to words."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import numpy as np

from .arrays import Array, Floats, Ints
from .component import AnyComponent, Component, OptionsT
from .graph import BestPath, Graph, Lattice
from .labels import Candidate, LabelScorer
from .search import DecoderOptions, SearchOptions, SearchSettings
from .units import Units

SearchOptionsT = TypeVar("SearchOptionsT", bound=SearchOptions)
DecoderOptionsT = TypeVar("DecoderOptionsT", bound=DecoderOptions)
FrameStream = Callable[[Floats, bool], Floats]
"""Takes the next rows, which may be none, and whether they are the last. Gives the rows that are
now settled. Together those are what the whole input would have given."""


class Unstreamable(Exception):
    """Its message says what prevents streaming, and any remedy."""


class Frontend(Component[OptionsT], ABC):
    """Turns samples into features in two steps: each recording alone, then with its speaker's."""

    sample_rate: int
    frame_rate: float

    @abstractmethod
    def configure(self, corpus_rate: int) -> None:
        """Settle `sample_rate`, before training, given that of most of the corpus."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of values in a finished frame."""

    @property
    @abstractmethod
    def lookahead(self) -> int | None:
        """How many later frames a frame depends on; None if on the whole recording."""

    @abstractmethod
    def extract(self, samples: Floats) -> Floats:
        """(frames, any size) from mono samples in [-1, 1]."""

    def extract_all(self, recordings: Sequence[Floats], device: str) -> Sequence[Floats] | None:
        """What `extract` gives for each, if it can do that on this PyTorch device."""
        return None

    def fit(self, extracted: Sequence[Floats]) -> None:
        """Learn from the training recordings whatever `finish` needs."""

    def finish(self, extracted: Sequence[Floats]) -> Iterator[Floats]:
        """(frames, size) for each of one speaker's recordings."""
        return iter(extracted)

    def stream(self) -> FrameStream:
        """From samples to finished frames."""
        raise Unstreamable(f"Its frontend, {type(self).__name__}, needs the whole recording.")

    def blocks(self) -> Sequence[AnyComponent]:
        """Any part of it that is to be trained, as the first blocks of the network."""
        return ()


class Head(ABC):
    """An output of a model. It scores each frame, or the next label, or both."""

    units: Units
    lm_weight: float = 20.0
    """About what the scores are best divided by. Tuning and alignment start from it."""
    log_priors: Floats | None = None
    """If the scores are posteriors with these divided out: how often each output occurs."""
    prior_scale: float = 0.0
    """The power to which `score` divides them out."""
    prior_share: float = 1.0
    """The part of the scores that is such posteriors."""
    scores_labels: bool = False
    """Whether it has `encode` and `scorer`."""

    @property
    def scores_frames(self) -> bool:
        return self.units.topology != "labels"

    def frames(self, feature_frames: Any) -> Any:
        """How many frames of scores so many of features give, for a number or an array."""
        return feature_frames

    def score(
        self, features: Floats, adaptation: Array | None = None, outputs: Ints | None = None
    ) -> Iterator[Floats]:
        """Natural-log likelihoods, in chunks of (frames, outputs); all outputs by default."""
        raise NotImplementedError

    def score_all(
        self,
        features: Sequence[Floats],
        adaptations: Sequence[Array | None],
        device: str,
        aligns: bool = False,
    ) -> Sequence[Any]:
        """What `score` gives for each, whole. A head that can compute on this PyTorch device
        leaves them there, as tensors. Alignment asks `score` for its outputs by their numbers."""
        none = np.zeros((0, self.units.outputs), np.float32)
        outputs = np.arange(self.units.outputs, dtype=np.int32) if aligns else None
        given = zip(features, adaptations, strict=True)
        return [np.concatenate([*self.score(*own, outputs)] or [none]) for own in given]

    def stream(self) -> FrameStream:
        """From features to what `score` gives."""
        raise Unstreamable(f"Its head, {type(self).__name__}, scores only whole utterances.")

    def rough_score(self, features: Floats) -> Iterator[Floats]:
        """Unadapted, and only as exact as a first pass needs."""
        return self.score(features)

    def log_posteriors(self, features: Floats) -> Iterator[Floats]:
        """For a search without an LM: the scores before any priors are divided out."""
        return self.score(features)

    def encode(self, features: Floats) -> Floats:
        """(frames, size), for the `scorer` of any head of this model."""
        raise NotImplementedError

    def scorer(self, encoded: Sequence[Floats]) -> LabelScorer:
        """For these utterances, none of which is empty."""
        raise NotImplementedError

    def inferring(self) -> AbstractContextManager[None]:
        """In which its scorers are made and used."""
        return nullcontext()


class Search(ABC):
    """The search of one utterance, fed as its scores arrive."""

    @abstractmethod
    def feed(self, scores: Floats) -> None:
        """Consume (frames, outputs) natural-log likelihoods."""

    @abstractmethod
    def best(self) -> BestPath:
        """The best path so far: to a final state if any is within the beam."""

    def so_far(self) -> BestPath:
        """The best path while the speech goes on, and so need not be complete."""
        return self.best()


class GraphSearch(Search, ABC):
    @abstractmethod
    def lattice(self) -> Lattice:
        """The paths within the settings' `lattice_beam` of `best`. It ends the search."""


class Decoder(Component[SearchOptionsT], ABC):
    """Finds the words of a graph."""

    uses_graph: bool = True
    results_like: str | None = None
    """The class of another decoder that finds the same, and whose thresholds so hold for it."""

    @abstractmethod
    def start(self, graph: Graph, settings: SearchSettings, lm: Graph | None = None) -> GraphSearch:
        """Begin a search. Threads may run several at once.

        `lm` adds its cost at each word. Its inputs are words, sorted within each state, and a
        state's one epsilon arc is followed only for a word that the state lacks.
        """


class UnitDecoder(Component[OptionsT], ABC):
    """Finds a sequence of units with no graph. They have to spell words."""

    uses_graph: bool = False

    @abstractmethod
    def start(self, units: Units) -> Search:
        """Begin a search whose path has a label, the output itself, where each output starts."""


class LabelDecoder(Component[DecoderOptionsT], ABC):
    """Extends hypotheses a label at a time."""

    uses_graph: bool = True

    def weights(self, heads: Sequence[str]) -> Mapping[str, float]:
        """Those of the heads that it listens to."""
        return dict.fromkeys(heads, 1 / len(heads))

    @abstractmethod
    def search(
        self,
        heads: Mapping[str, Head],
        encoded: Sequence[Floats],
        settings: SearchSettings,
        graph: Graph | None = None,
        lm: Graph | None = None,
    ) -> list[list[Candidate]]:
        """For each utterance at least one, the best first. The graph's inputs are labels, and `lm`
        is as for `Decoder.start`."""


AnyDecoder = Decoder[Any] | UnitDecoder[Any] | LabelDecoder[Any]
