"""What `decode` accepts, and the queue that takes the rest."""

import shlex
from collections import Counter
from dataclasses import replace
from pathlib import Path

from senone.errors import SenoneError, counted
from senone.interfaces import Hypothesis, Place, UnitDecoder, Utterance
from senone.recognition.recognizer import Recognizer
from senone.recognition.window import Failure
from senone.review.queue import ReviewQueue

from .console import err, plain

REVIEWED_ALTERNATIVES = 6


class Triage:
    def __init__(self, path: Path | None, listed: int) -> None:
        self.path, self.listed, self.marks, self.queued = path, listed, Counter[bool | None](), 0
        self.queue: ReviewQueue | None = None

    def prepare(self, recognizer: Recognizer, threshold: float | None) -> Recognizer:
        policy = recognizer.pipeline.policy
        if threshold is not None:
            policy = policy.model_copy(update={"threshold": threshold, "target": None})
        if self.path and policy.threshold is None and not recognizer.language.grammar:
            message = "A queue needs a threshold. Run `senone calibrate`, or give --threshold 0.9."
            raise SenoneError(message, Place(self.path))
        self.queue = ReviewQueue(self.path) if self.path else None
        return recognizer.with_policy(policy)

    def nbest(self, recognizer: Recognizer) -> int:
        has_lists = not isinstance(recognizer.pipeline.passes.decoder, UnitDecoder)
        return max(self.listed, REVIEWED_ALTERNATIVES * bool(self.path and has_lists))

    def sort(self, utterance: Utterance, result: Hypothesis | Failure) -> Hypothesis | Failure:
        if isinstance(result, Failure):
            return result
        self.marks[result.accepted] += 1
        if self.queue and not result.accepted:
            try:
                self.queued += self.queue.add(result, utterance)
            except SenoneError as error:
                if error.problems[0].place == Place(self.queue.path):
                    raise
                # The fault is the audio's: some, such as a pipe, can be read only once.
                return Failure(result.id, error.at(utterance.place)[0])
        return replace(result, alternatives=result.alternatives[: self.listed])

    def sum_up(self, is_unmarked: bool) -> None:
        if not (total := self.marks[True] + self.marks[False]):
            return
        sentences = [f"Accepted {self.marks[True]:,} of {total:,}."]
        sentences += ["--format jsonl marks each, and gives any intent."] * is_unmarked
        if self.path:
            sentences += [f"Queued {counted(self.queued, 'clip')}."]
            sentences += ["The queue had the audio of the others."] * (
                self.queued < self.marks[False]
            )
            sentences += [f"Next: senone review {shlex.quote(str(self.path))}"]
        err.print(plain(" ".join(sentences)), soft_wrap=True)
