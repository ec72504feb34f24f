"""Recognition on features: a first pass to adapt to each speaker, and the search that counts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from senone.confidence.policy import Policy
from senone.errors import SenoneError
from senone.graph.caching import cached_graph
from senone.graph.compilation import DecodingGraph, decoding_graph, phone_graph
from senone.hmm.alignment import Aligner, Transcribed
from senone.interfaces import (
    FIRST_WORD,
    Alignment,
    AnyDecoder,
    AnyModel,
    Array,
    BatchDecoder,
    Decoder,
    Floats,
    Graph,
    Head,
    Ints,
    LabelDecoder,
    Searched,
    SearchSettings,
    UnitDecoder,
)
from senone.kernels import in_threads
from senone.language.knowledge import Language
from senone.language.vocabulary import Vocabulary
from senone.lattice.rescoring import Rescoring
from senone.plugins import installed

from .joint import JointHead
from .searching import Searcher
from .verdict import Judge

GRAPH_DECODER, LABEL_DECODER = "viterbi", "beam"
FIRST_PASS_SHARE, LEAST_FIRST_BEAM = 0.6, 8.0
ADAPTATION_ROUNDS = 3
Speakers = Sequence[Sequence[int]]
"""For each speaker, the numbers of its utterances."""


@dataclass(frozen=True)
class Passes:
    """`language` is in the head's units."""

    model: AnyModel
    decoder: AnyDecoder
    language: Language
    feeder: AnyModel | None = None
    """The model of `features_from`."""

    def __post_init__(self) -> None:
        _ = self.searched_head
        decoder, units = self.decoder, self.head.units
        if isinstance(decoder, LabelDecoder):
            if not self.model.label_heads:
                raise SenoneError(f"This model scores no labels. Use the decoder {GRAPH_DECODER}.")
            decoder.weights([*self.model.label_heads])
        elif not self.head.scores_frames:
            raise SenoneError(
                f"This model scores no frames, so only the decoder {LABEL_DECODER} can search it."
            )
        if not self.decoder.uses_graph and units.piece_scores is None:
            raise SenoneError(
                "This decoder has no lexicon, so the model's units have to spell words. Use the"
                f" decoder {GRAPH_DECODER}, or train the loss ctc on characters or pieces."
            )
        if isinstance(decoder, UnitDecoder) and units.blank is None:
            raise SenoneError(f"This decoder is for CTC. Use the decoder {GRAPH_DECODER}.")
        if self.language.grammar and not isinstance(decoder, Decoder):
            remedy = f"Use the decoder {GRAPH_DECODER}" if self.head.scores_frames else "Use an LM"
            raise SenoneError(
                f"This decoder cannot tell speech that is outside a grammar. {remedy}."
            )

    @property
    def head(self) -> Head:
        return self.model.head

    @property
    def searched_head(self) -> Head:
        if isinstance(self.decoder, LabelDecoder):
            return (
                self.head
                if self.head.scores_labels
                else next(iter(self.model.label_heads.values()), self.head)
            )
        share = getattr(self.decoder.options, "joint_weight", 0)
        return JointHead(self.head, self.feeder, share) if share and self.feeder else self.head

    @property
    def device(self) -> str | None:
        """Where a decoder that searches in batches does so."""
        return self.decoder.device if isinstance(self.decoder, BatchDecoder) else None

    @property
    def adapts(self) -> bool:
        return any(model.adapts for model in (self.model, self.feeder) if model)

    @property
    def vocabulary(self) -> Vocabulary:
        return self.language.vocabulary

    @cached_property
    def aligner(self) -> Aligner:
        """Its decoder has the default options: those that suit a large graph do not suit it."""
        decoder = self.decoder
        if isinstance(decoder, Decoder):
            return Aligner(self.head, type(decoder)(type(decoder.options)()), self.vocabulary)
        return Aligner(
            self.head, installed().find("decoder", GRAPH_DECODER).create(), self.vocabulary
        )

    def settings(self, usual: SearchSettings | None = None) -> SearchSettings:
        """These or else the head's usual settings, but for the weights that are fixed."""
        head = self.searched_head
        usual = usual or SearchSettings(head.lm_weight, prior_scale=head.prior_scale)
        return replace(usual, **getattr(self.decoder.options, "fixed_weights", {}))

    def compile(
        self, cache: Path | None = None, phones: Callable[[Language], Graph] = phone_graph
    ) -> DecodingGraph | None:
        """None if the decoder needs no graph."""
        if not self.decoder.uses_graph:
            return None
        units = self.searched_head.units
        if isinstance(self.decoder, LabelDecoder):
            units, cache = units.labels, cache and cache.with_name(f"label-{cache.name}")
        given = self.language, units, self.decoder.options.compile_lm, phones
        return cached_graph(cache, partial(decoding_graph, *given))

    def searcher(
        self,
        graph: DecodingGraph | None,
        settings: SearchSettings,
        rescoring: Rescoring | None = None,
    ) -> Searcher:
        given = self.searched_head, self.decoder, graph, self.language.normalizer
        lm = None if self.language.grammar else self.language.lm
        return Searcher(*given, settings, rescoring, self.model.label_heads, lm)

    def judge(self, policy: Policy) -> Judge:
        language, raw = self.language, getattr(self.decoder.options, "posteriors", False)
        return Judge(
            language.normalizer, policy, language.grammar, language.intents, raw, self.adapts
        )

    def features(
        self, features: Sequence[Floats], adaptations: Sequence[Array | None]
    ) -> Iterator[Floats]:
        """What the model makes of each utterance, for a later stage."""
        numbers = range(len(features))
        return in_threads(lambda n: self.model.features(features[n], adaptations[n]), numbers)

    def adapt_unsupervised(
        self, features: Sequence[Floats], speakers: Speakers, searcher: Searcher
    ) -> list[Array | None]:
        scale = max(FIRST_PASS_SHARE, LEAST_FIRST_BEAM / getattr(self.decoder.options, "beam", 1))
        quick = replace(searcher, settings=replace(searcher.settings, beam_scale=scale))

        def words(_: int, searched: Searched) -> Ints:
            assert quick.graph
            labels = searched.best().labels
            said = labels[labels >= FIRST_WORD] - FIRST_WORD
            return self.vocabulary.encode([quick.graph.words[word] for word in said.tolist()])

        def first_pass(numbers: Sequence[int]) -> Iterable[Ints]:
            exact = quick.scoring(features, [None] * len(features))
            rough = replace(exact, one=lambda number: self.head.rough_score(features[number]))
            return quick.search_each(rough.part(numbers), words)

        return self._adapt(features, speakers, first_pass)

    def adapt(
        self, features: Sequence[Floats], speakers: Speakers, words: Sequence[Ints]
    ) -> list[Array | None]:
        """Each utterance's adaptation, by the transcripts."""
        return self._adapt(features, speakers, lambda numbers: [words[n] for n in numbers])

    def _adapt(
        self,
        features: Sequence[Floats],
        speakers: Speakers,
        words: Callable[[Sequence[int]], Iterable[Ints]],
    ) -> list[Array | None]:
        adaptations: list[Array | None] = [None] * len(features)
        if not self.model.adapts:
            return adaptations
        samples = [self.sample(speaker, lambda n: len(features[n])) for speaker in speakers]
        used = [number for sample in samples for number in sample]
        said = dict(zip(used, words(used), strict=True))
        lengths = {number: len(features[number]) for number in used}
        alignments: dict[int, Alignment | None] = {}

        def speech(rank: int) -> Transcribed:
            n = used[rank]
            return Transcribed(features[n], said[n], adaptations[n], alignments.get(n))

        def estimate(sample: list[int]) -> Array | None:
            pairs = [(features[n], found) for n in sample if (found := alignments[n])]
            if not pairs:
                return None
            frames, aligned = zip(*pairs, strict=True)
            return self.model.adapt(frames, aligned, adaptations[sample[0]])

        for _ in range(ADAPTATION_ROUNDS):
            used = [number for sample in samples for number in sample]
            aligned = self.aligner.align_each(speech, [lengths[number] for number in used])
            alignments = dict(zip(used, aligned, strict=True))
            for speaker, found in zip(speakers, [*in_threads(estimate, samples)], strict=True):
                for number in speaker:
                    adaptations[number] = found
            samples = [s if s and adaptations[s[0]] is not None else [] for s in samples]
        return adaptations

    def sample(self, speaker: Sequence[int], length: Callable[[int], int]) -> list[int]:
        """As many of a speaker's utterances as adaptation can use; none if there is too little."""
        wanted, chosen, frames = self.model.adaptation_frames, [], 0
        for number in speaker:
            if frames >= wanted.stop:
                break
            chosen.append(number)
            frames += length(number)
        return chosen if frames >= wanted.start else []
