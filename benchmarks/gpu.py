"""cuda-viterbi on LibriSpeech's `tune`, beside viterbi: speed and WER, for batches of three sizes.

usage: python benchmarks/gpu.py CORPORA LM.arpa GMM_RUN HYBRID_RUN

The runs are of examples/librispeech/gmm.yaml and quick.yaml. A larger batch repeats the 160
utterances, which flatters the caches. Each time is the least of three, with the kernel compiled.
Results come back to the host, so the GPU has finished when a call returns.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import senone
from curves import wer
from senone.corpus.audio import read_audio
from senone.corpus.speakers import by_speaker
from senone.plugins import installed
from senone.recognition.heard import WORDS_ALONE
from senone.recognition.scoring import Scoring
from timing import least_seconds

MODEL, RATE = "facebook/wav2vec2-base-960h", 16000
BATCHES = (1, 160, 2560)


def report(name: str, count: int, speech: float, seconds: float) -> None:
    speed = f"{1000 * seconds:9.1f} ms {speech / seconds:12,.0f} times real time"
    print(f"  {name:28}{count:5} utterances {speed}", flush=True)


def searches(on_cpu, on_gpu, matrices: list, references: list[str]) -> None:
    """The scores are on the device already. Labels and frames are all that word times need."""
    decoder, graph, units = on_gpu.decoder, on_gpu.graph, on_gpu.head.units
    print(f"  beam {decoder.options.beam}, {units.frame_rate:g} frames a second")
    tensors = [decoder.joined([matrix]) for matrix in matrices]
    for name, searcher, own in (("CPU", on_cpu, matrices), ("GPU", on_gpu, tensors)):
        heard = searcher.hear_each(Scoring.of(own), WORDS_ALONE)
        texts = [" ".join(word.word for word in one.words) for one in heard]
        print(f"  WER on the {name}: {wer(references, texts):.2f}%")
    for count in BATCHES:
        batch = [tensors[number % len(tensors)] for number in range(count)]
        lengths, speech = np.array([*map(len, batch)]), sum(map(len, batch)) / units.frame_rate
        given = [graph.graph], decoder.joined(batch), lengths, on_gpu.searching, graph.lm
        given += on_gpu.shift, units.blank is not None
        seconds = least_seconds(lambda given=given: decoder.search_all(*given))
        report("to labels and frames", count, speech, seconds)
        del given
        scoring = Scoring.of(batch)
        seconds = least_seconds(lambda own=scoring: on_gpu.hear_each(own, WORDS_ALONE))
        report("to Python's words and times", count, speech, seconds)


def from_samples(run: Path, utterances: list, samples: list) -> None:
    """Each copy of the set has speakers of its own."""
    by_audio = dict(zip((one.audio for one in utterances), samples, strict=True))

    def texts(pipeline, batch: list) -> list[str]:
        given = batch, by_speaker(batch), lambda one: [by_audio[one.audio]], WORDS_ALONE
        return [one.text for one in pipeline.recognize(*given)]

    for device in ("cpu", "cuda"):
        pipeline = senone.Recognizer.load(run, device=device).pipeline
        rate = wer([one.text for one in utterances], texts(pipeline, utterances))
        print(f"  WER on the {device}: {rate:.2f}%")
    options, units = pipeline.passes.decoder.options, pipeline.passes.head.units
    print(f"  beam {options.beam}, {units.frame_rate:g} frames a second")
    for count in BATCHES:
        copies = (divmod(number, len(utterances)) for number in range(count))
        batch = [replace(utterances[n], session=str(copy)) for copy, n in copies]
        speech = sum(len(by_audio[one.audio]) for one in batch) / RATE
        report("to text", count, speech, least_seconds(lambda own=batch: texts(pipeline, own)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpora", "lm", "gmm", "hybrid"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    utterances = senone.read_corpus(given.corpora / "librispeech/tune")
    samples, said = [read_audio(u.audio, RATE) for u in utterances], [u.text for u in utterances]

    print("wav2vec2's scores with the trigram")
    model = installed().find("source", "hf").create().open(MODEL)
    tokens = model.tokens, model.blank, model.separator, given.lm
    pair = [
        senone.ScoreDecoder.for_ctc(*tokens, beam=20, device=x).searcher for x in ("cpu", "cuda")
    ]
    searches(*pair, model.scorer.extract_all(samples, pair[1].decoder.device), said)

    print("The GMM's graph")
    settings = ["decoder.beam=11", "decoder.mbr=false"]
    cpu, gpu = (senone.Recognizer.load(given.gmm, settings, device=x) for x in ("cpu", "cuda"))
    (window,) = cpu.pipeline.windows(utterances, by_speaker(utterances), cpu.read)
    features, adaptations = cpu.pipeline.hear(window)
    scores = cpu.pipeline.passes.head.score_all(features, adaptations, "cpu")
    in_order = [said[piece.utterance] for piece in window.pieces]
    searches(cpu.pipeline.searcher, gpu.pipeline.searcher, [x.numpy() for x in scores], in_order)

    print("From samples in memory, by the subsampled hybrid")
    from_samples(given.hybrid, utterances, samples)


if __name__ == "__main__":
    main()
