"""Making a stage's components and fitting them together, for training and for `check` alike."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from senone.corpus.speakers import by_speaker
from senone.errors import Problem, SenoneError
from senone.interfaces import (
    ALIGNMENTS,
    TRAINED_HEADS,
    AnyComponent,
    AnyModel,
    Array,
    Floats,
    Frontend,
    Phase,
    Task,
    Units,
    Utterance,
)
from senone.language.knowledge import Language
from senone.language.vocabulary import FILLER_WORDS
from senone.recognition.passes import Passes
from senone.recognition.recognizer import Recognizer
from senone.spec import Spec, Stage

from .preparation import Preparation


class Assembly:
    def __init__(
        self, stage: Stage, spec: Spec, prepared: Preparation, earlier: Mapping[str, "Assembly"]
    ) -> None:
        self.stage, self.spec, self.prepared, self.earlier = stage, spec, prepared, earlier
        self.model: AnyModel = stage.model.create()
        made = {kind: choice.create() for kind, choice in stage.components.items()}
        self.optimizer, self.parallelizer = made["optimizer"], made["parallelizer"]
        self.loss = stage.loss.create()
        self.retrains = stage.loss.needs(TRAINED_HEADS)
        self.augmentations = [choice.create() for choice in stage.augment]
        self.feeder = earlier.get(stage.features_from or "")
        self.frontend: Frontend[Any] = self.feeder.frontend if self.feeder else made["frontend"]
        self.origin: AnyModel | None = None
        """The model of `init_from`."""
        self._lend_blocks()

    @property
    def fits_frontend(self) -> bool:
        return not (self.feeder or self.stage.init_from)

    @property
    def learners(self) -> dict[str, AnyComponent]:
        """The components whose state the stage stores."""
        if self.feeder:
            return {"model": self.model}
        return {"frontend": self.frontend, "model": self.model}

    def distort(self, features: Floats, chance: np.random.Generator) -> None:
        for augmentation in self.augmentations:
            augmentation.distort(features, self.input_format[1], chance)

    def configure(self, corpus_rate: int) -> None:
        """Settle the features. Weights taken from another model need that model's."""
        if self.fits_frontend:
            self.frontend.configure(corpus_rate)
        elif source := self.stage.init_from:
            origin = (
                Recognizer.load(source).pipeline
                if isinstance(source, Path)
                else self.earlier[source]
            )
            if origin.feeder and isinstance(source, Path):
                raise self.fault(
                    "init_from",
                    f"{source} takes its features from an earlier stage, so only a later stage of"
                    " its own spec can continue it.",
                )
            old, new = origin.frontend, self.frontend
            is_alike = type(old) is type(new) and old.options == new.options
            if origin.feeder is not self.feeder or not is_alike:
                raise self.fault(
                    "init_from",
                    f"{source} was trained on other features. Give this stage the same frontend or"
                    " features_from.",
                )
            self.frontend, self.origin = old, origin.passes.model
            self._lend_blocks()

    @property
    def input_format(self) -> tuple[int, float]:
        """The size and the rate of the frames that the model is given."""
        if self.feeder is None:
            return self.frontend.size, self.frontend.frame_rate
        if offered := self.feeder.model.feature_format:
            return offered
        raise self.fault("features_from", f'The model of "{self.stage.features_from}" offers none.')

    def plan(
        self, utterances: Sequence[Utterance], lengths: Array, sample: Sequence[Floats]
    ) -> tuple[Sequence[Phase], list[Problem]]:
        """Give the model its sizes, its head and its first weights. Returns notes as well."""
        stage, normalizer = self.stage, self.prepared.language.normalizer
        source = self._source()
        size, frame_rate = self.input_format
        task = Task(
            source.phones if source else self.prepared.language.vocabulary.phones,
            size,
            frame_rate,
            frames=max(int(lengths.sum()), 1),
            speaker_frames=[int(lengths[own].sum()) for own in by_speaker(utterances)],
            source=source,
            sample=sample,
            spellings={normalizer.spelling(word): count for word, count in self._words.items()},
            options=stage.training,
            seed=self.spec.seed,
            threads=self.parallelizer.workers,
            retrained=self.origin if self.retrains else None,
            local_rank=self.parallelizer.team.local_rank,
        )
        with self._blaming("model"):
            phases = self.model.plan(task)
        with self._blaming("loss"):
            self.loss.prepare(self.model, task)
        with self._blaming("init_from"):
            afresh = self.origin and self.model.take_weights(self.origin)
        if afresh and self.retrains:
            message = "This loss goes on training that very network. Give the same model and heads."
            raise self.fault("init_from", message)
        if stage.align_with and self.model.head.units.piece_scores is not None:
            message = (
                "This stage's units are not phones, so it has no use for alignments. Remove it."
            )
            raise self.fault("align_with", message)
        return phases, self.fault("init_from", afresh).problems if afresh else []

    @cached_property
    def passes(self) -> Passes:
        """Once the model has its head. Its language can spell the training words too."""
        language: Language = self.prepared.language.in_units(self.model.head.units)
        try:
            language = language.with_words(self._words)
            feeder = self.feeder.model if self.feeder else None
            return Passes(self.model, self.stage.decoder.create(), language, feeder)
        except SenoneError as error:
            raise SenoneError(
                f'decoder: For "{self.stage.name}": {error}', self.spec.place("decoder")
            ) from None

    def fault(self, key: str, message: str) -> SenoneError:
        return SenoneError(
            f"{self.stage.name}: {key}: {message}", self.stage.node.nearest((key,)).place
        )

    @property
    def origin_aligns(self) -> bool:
        return self.stage.loss.needs(ALIGNMENTS) and not self.stage.align_with

    def _lend_blocks(self) -> None:
        if not (self.feeder or self.model.start_with(self.frontend.blocks())):
            raise self.fault("frontend", "Only a network can train a frontend's layers. Tune none.")

    def _source(self) -> Units | None:
        """The units of the alignments. A hybrid that is fine-tuned keeps its own, if it can."""
        align_with, phones = self.stage.align_with, self.prepared.language.vocabulary.phones
        aligner = self.earlier[align_with].model.head.units if align_with else None
        if aligner and not _times_phones(aligner):
            message = "It does not tell where phones start and end. Name a gmm or a hybrid stage."
            raise self.fault("align_with", message)
        if self.retrains and self.origin:
            if aligner:
                raise self.fault("align_with", "The model of init_from aligns here. Remove this.")
            own = self.origin.head.units
            if own.piece_scores is None and (lacking := sorted({*phones} - {*own.phones})):
                raise self.fault("init_from", f'That model lacks the phone "{lacking[0]}".')
            return own
        if not (self.origin and (aligner or self.origin_aligns)):
            return aligner
        own = self.origin.head.units
        lacking = sorted({*(aligner.phones if aligner else phones)} - {*own.phones})
        has_tree = own.topology in ("strict", "skipping")
        if _times_phones(own) and not lacking and (has_tree or not aligner):
            return own
        if aligner is None:
            cause = (
                f'it lacks the phone "{lacking[0]}"'
                if _times_phones(own)
                else "it does not tell where phones start and end"
            )
            remedy = "Put a gmm stage before this one, and name it in align_with."
            raise self.fault(
                "init_from", f"That model cannot align this data, as {cause}. {remedy}"
            )
        return aligner

    @contextmanager
    def _blaming(self, key: str) -> Iterator[None]:
        try:
            yield
        except SenoneError as error:
            raise self.fault(key, str(error)) from None

    @cached_property
    def _words(self) -> Counter[str]:
        tokens, train = self.prepared.language.normalizer.tokens, self.prepared.splits.train
        words = (word for utterance in train for word in tokens(utterance.text or ""))
        return Counter(sorted(word for word in words if word not in FILLER_WORDS))


def _times_phones(units: Units) -> bool:
    return units.topology not in ("ctc", "labels") and units.piece_scores is None
