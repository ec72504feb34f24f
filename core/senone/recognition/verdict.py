"""From what was heard in a recording to its result: how sure it is, and what it means."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from senone.confidence.evidence import Evidence
from senone.confidence.policy import Policy
from senone.grammar import Grammar
from senone.interfaces import Hypothesis
from senone.language.intents import IntentClassifier
from senone.language.text import Normalizer

from .heard import Heard, Wanted, hypothesis


@dataclass(frozen=True)
class Judge:
    normalizer: Normalizer
    policy: Policy
    grammar: Grammar | None = None
    intents: IntentClassifier | None = None
    keeps_posteriors: bool = False
    adapts: bool = False
    """Whether the model, or one that feeds it, adapts to speakers."""
    hotwords: frozenset[tuple[str, ...]] = frozenset()
    """A calibrated threshold knows nothing of their boosts, so it accepts no result with one."""

    def wanting(self, wanted: Wanted) -> Wanted:
        """A grammar cannot reject without evidence."""
        return replace(wanted, confidence=True) if self.grammar else wanted

    def result(
        self, name: str, pieces: Sequence[Heard], seconds: float, wanted: Wanted
    ) -> Hypothesis:
        found = hypothesis(name, pieces, seconds, self.normalizer, wanted)
        if not (wanted.confidence or self.intents):
            return found
        evidence = (
            Evidence.joined(piece.evidence for piece in pieces) if wanted.confidence else None
        )
        found = self._rated(found, evidence) if evidence else found
        words = [word.word for word in found.words]
        if self.grammar and evidence:
            fits = bool(words) and self.policy.calibration.fits(evidence)
            if not (meaning := self.grammar.interpret(words) if fits else None):
                return replace(found, text="", words=(), confidence=0.0, accepted=False)
            accepted = found.accepted is not False
            found = replace(found, accepted=accepted, intent=meaning[0], slots=meaning[1])
        if self.intents and words and not found.intent:
            return replace(found, intent=self.intents.classify(words))
        return found

    def _rated(self, found: Hypothesis, evidence: Evidence) -> Hypothesis:
        chances, whole = self.policy.calibration.judge(evidence)
        if not self.keeps_posteriors:
            rated = zip(found.words, chances.round(4).tolist(), strict=True)
            found = replace(found, words=tuple(replace(w, confidence=x) for w, x in rated))
        whole, threshold = round(whole, 4), self.policy.threshold
        accepted = None if threshold is None else whole > 0 and whole >= threshold
        if accepted and self.policy.target and self.hotwords:
            said, lengths = tuple(word.word for word in found.words), {*map(len, self.hotwords)}
            runs = (said[at : at + length] for length in lengths for at in range(len(said)))
            accepted = self.hotwords.isdisjoint(runs)
        return replace(found, confidence=whole, accepted=accepted)
