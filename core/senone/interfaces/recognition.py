"""The frontend, the head and the decoder: the way from samples to words."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from .arrays import Array, Floats, Ints
from .component import AnyComponent, Component, OptionsT
from .graph import BestPath, Graph, Lattice
from .search import SearchOptions, SearchSettings
from .units import Units

SearchOptionsT = TypeVar("SearchOptionsT", bound=SearchOptions)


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

    def fit(self, extracted: Sequence[Floats]) -> None:
        """Learn from the training recordings whatever `finish` needs."""

    def finish(self, extracted: Sequence[Floats]) -> Iterator[Floats]:
        """(frames, size) for each of one speaker's recordings."""
        return iter(extracted)

    def blocks(self) -> Sequence[AnyComponent]:
        """Any part of it that is to be trained, as the first blocks of the network."""
        return ()


class Head(ABC):
    """An output of a model that scores each frame."""

    units: Units
    lm_weight: float = 20.0
    """About what the scores are best divided by. Tuning and alignment start from it."""
    log_priors: Floats | None = None
    """If the scores are posteriors with these divided out: how often each output occurs."""
    prior_scale: float = 0.0
    """The power to which `score` divides them out."""
    prior_share: float = 1.0
    """The part of the scores that is such posteriors."""

    def frames(self, feature_frames: Any) -> Any:
        """How many frames of scores so many of features give, for a number or an array."""
        return feature_frames

    @abstractmethod
    def score(
        self, features: Floats, adaptation: Array | None = None, outputs: Ints | None = None
    ) -> Iterator[Floats]:
        """Natural-log likelihoods, in chunks of (frames, outputs); all outputs by default."""

    def rough_score(self, features: Floats) -> Iterator[Floats]:
        """Unadapted, and only as exact as a first pass needs."""
        return self.score(features)

    def log_posteriors(self, features: Floats) -> Iterator[Floats]:
        """For a search without an LM: the scores before any priors are divided out."""
        return self.score(features)


class Search(ABC):
    """The search of one utterance, fed as its scores arrive."""

    @abstractmethod
    def feed(self, scores: Floats) -> None:
        """Consume (frames, outputs) natural-log likelihoods."""

    @abstractmethod
    def best(self) -> BestPath:
        """The best path so far: to a final state if any is within the beam."""


class GraphSearch(Search, ABC):
    @abstractmethod
    def lattice(self) -> Lattice:
        """The paths within the settings' `lattice_beam` of `best`. It ends the search."""


class Decoder(Component[SearchOptionsT], ABC):
    """Finds the words of a graph."""

    @abstractmethod
    def start(self, graph: Graph, settings: SearchSettings, lm: Graph | None = None) -> GraphSearch:
        """Begin a search. Threads may run several at once.

        `lm` adds its cost at each word. Its inputs are words, sorted within each state, and a
        state's one epsilon arc is followed only for a word that the state lacks.
        """


class UnitDecoder(Component[OptionsT], ABC):
    """Finds a sequence of units with no graph. They have to spell words."""

    @abstractmethod
    def start(self, units: Units) -> Search:
        """Begin a search whose path has a label, the output itself, where each output starts."""


AnyDecoder = Decoder[Any] | UnitDecoder[Any]
