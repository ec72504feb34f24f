"""Add 100 words that LibriSpeech's LM lacks: the time, their recall, and the other words' errors.

usage: python benchmarks/hotwords.py CORPORA MODEL [--tune] [--boost NATS]... [--stage S] [--lm LM]

They are the first words of `eval`, or of `tune`, that the LM lacks. The model guesses their phones.
"""

import argparse
import statistics
import time
from pathlib import Path

import senone
from senone.scoring import Reference, score

COUNT = 100


def measure(recognizer: senone.Recognizer, utterances: list, hot: set[str]) -> str:
    heard = {one.id: one.text for one in recognizer.transcribe_all(utterances, confidence=False)}
    references = [Reference(u.id, u.text) for u in utterances]
    scored = score(references, heard, recognizer.language.normalizer)
    pairs = [pair for one in scored.utterances for pair in one.pairs]
    found = [said == heard for said, heard in pairs if said in hot]
    others = [(said, heard) for said, heard in pairs if said not in hot]
    rate = sum(said != heard for said, heard in others) / sum(bool(said) for said, _ in others)
    false = sum(heard in hot for _, heard in others)
    return (
        f"recall {sum(found)} of {len(found)} ({statistics.mean(found):.1%}), {false} false;"
        f" other words {rate:.2%}; all {scored.words.rate:.2%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("model")
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--boost", type=float, action="append")
    parser.add_argument("--stage")
    parser.add_argument("--lm")
    given = parser.parse_args()
    utterances = senone.read_corpus(
        given.corpora / "librispeech" / ("tune" if given.tune else "eval")
    )
    plain = senone.Recognizer.load(given.model, lm=given.lm, stage=given.stage)
    language = plain.language
    said = dict.fromkeys(word for u in utterances for word in language.normalizer.words(u.text))
    hot = [word for word in said if word not in language.lm.indices][:COUNT]
    print(f"Without: {measure(plain, utterances, set(hot))}", flush=True)
    times = []
    for _ in range(6):
        started = time.thread_time()
        plain.with_hotwords(hot)
        times.append(1000 * (time.thread_time() - started))
    print(f"{len(hot)} added in {statistics.median(times[1:]):.0f} ms; at first {times[0]:.0f} ms")
    for boost in given.boost or [0]:
        favouring = plain.with_hotwords(dict.fromkeys(hot, boost))
        print(f"Boost {boost:g}: {measure(favouring, utterances, set(hot))}", flush=True)


if __name__ == "__main__":
    main()
