"""Scoring a stage on the test set."""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict
from itertools import chain
from typing import Any

from senone.corpus.speakers import by_speaker
from senone.errors import Problem
from senone.events import Step
from senone.interfaces import Hypothesis, State, Team, Utterance, Word
from senone.recognition.recognizer import Recognizer
from senone.recognition.window import Failure
from senone.scoring import Reference, score
from senone.storage import pack_strings, unpack_strings

from .stage import TEST, StageWork, restore_problem, stored_problem


def evaluate(work: StageWork) -> tuple[list[Hypothesis], Any, float | None]:
    """From the audio, as `senone decode` would. Returns the scores, and times real time."""
    utterances, step = work.splits.test, work.step(TEST)
    if not utterances:
        return [], None, None
    recognizer, started = Recognizer(work.pipeline()), time.monotonic()
    results = _transcribe(recognizer, utterances, work.shop.team, step.part(0, 0.99))
    seconds = time.monotonic() - started
    work.shop.report_unreadable([r for r in results if isinstance(r, Problem)])
    hypotheses = [result for result in results if isinstance(result, Hypothesis)]
    references = [Reference(u.id, u.text or "", u.speaker) for u in utterances]
    heard = {hypothesis.id: hypothesis.text for hypothesis in hypotheses}
    summary = score(references, heard, recognizer.language.normalizer).summary()
    if labelled := {u.id: u.intent.casefold() for u in utterances if u.intent}:
        right = sum((one.intent or "").casefold() == labelled.get(one.id) for one in hypotheses)
        summary["intent_accuracy"] = round(100 * right / len(labelled), 2)
    speed = round(sum(hypothesis.duration for hypothesis in hypotheses) / seconds, 1)
    step.measure(f"test {work.decoding.error_name}", summary[work.decoding.error_name.lower()])
    step.progress(1)
    return hypotheses, summary, speed


def _transcribe(
    recognizer: Recognizer, utterances: Sequence[Utterance], team: Team, step: Step
) -> list[Hypothesis | Problem]:
    """Each worker takes whole speakers."""
    speakers = by_speaker(utterances)
    shares = [
        sorted(n for own in speakers[rank :: team.size] for n in own) for rank in range(team.size)
    ]
    own = [utterances[number] for number in shares[team.rank]]
    states = [*map(_packed, step.track(recognizer.transcribe_all(own), len(own)))]
    found = dict(zip(chain(*shares), chain(*team.gather(states)), strict=True))
    return [_unpacked(found[number]) for number in range(len(utterances))]


def _packed(result: Hypothesis | Failure) -> State:
    fields = stored_problem(result.problem) if isinstance(result, Failure) else asdict(result)
    return {"json": pack_strings([json.dumps(fields)])}


def _unpacked(state: State) -> Hypothesis | Problem:
    fields = json.loads(*unpack_strings(state["json"]))
    if isinstance(fields, list):
        return restore_problem(*fields)
    return Hypothesis(
        **fields | {"words": tuple(Word(**own | {"phones": ()}) for own in fields["words"])}
    )
