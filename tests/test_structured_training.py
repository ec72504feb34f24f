import shutil

import numpy as np
import pytest

import senone
from senone.demo import SPEC
from senone.errors import SenoneError
from senone.spec import load_spec
from test_neural_training import TDNN, TINY

FAMILIES = f"""
extends: {SPEC}
decoder: beam
stages:
- {{name: chain, align_with: gmm, features_from: gmm, model: {TDNN}, loss: lf-mmi,
   optimizer: {{lr: 0.01}}, training: {{epochs: 4, chunk_frames: 120, batch_frames: 1000}}}}
- {{name: smbr, init_from: chain, loss: smbr, optimizer: {{lr: 0.0005}}, training: {{epochs: 1}}}}
- {{name: crf, init_from: chain, align_with: gmm, loss: crf, optimizer: {{lr: 0.01}},
   training: {{epochs: 3, batch_frames: 1000}}}}
- {{name: scrf, init_from: chain, loss: [scrf, ctc], optimizer: {{lr: 0.01}},
   training: {{epochs: 5, batch_frames: 1000}}}}
- {{name: grams, init_from: scrf, loss: gram-ctc, optimizer: {{lr: 0.02}},
   training: {{epochs: 5, batch_frames: 1000}}}}
- {{name: transducer, init_from: scrf, loss: {{use: transducer, size: 48, context: 2}},
   optimizer: {{lr: 0.01}}, training: {{epochs: 6, batch_frames: 1000}}}}
- {{name: joint, init_from: scrf, loss: [{{use: attention, size: 48, sampling: 0.1}}, ctc],
   optimizer: {{lr: 0.01}}, training: {{epochs: 5, batch_frames: 1000}}}}
- {{name: mbr, init_from: joint, loss: mbr, optimizer: {{lr: 0.0003}}, training: {{steps: 4}}}}
"""
TWO_STAGES = f"stages: [{{name: a, model: {TINY}, loss: %s}}, {{name: b, init_from: a, loss: %s}}]"
STAGES = ["chain", "smbr", "crf", "scrf", "grams", "transducer", "joint", "mbr"]


@pytest.fixture(scope="session")
def structured(demo_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("structured")
    (folder / "spec.yaml").write_text(FAMILIES)
    return senone.train(folder / "spec.yaml", folder / "run", borrow_from=demo_run)


def rate(run, settings=(), stage=None):
    recognizer = senone.Recognizer.load(run, settings, stage=stage)
    utterances = senone.read_corpus(run / "test.jsonl")
    found = [*recognizer.transcribe_all(utterances)]
    return np.mean([one.text != u.text for one, u in zip(found, utterances, strict=True)])


@pytest.mark.parametrize("name", STAGES)
def test_each_family_learns_and_times_its_words(structured, recognizer, spoken, name):
    (stage,) = (stage for stage in structured.stages if stage["name"] == name)
    assert stage["test"]["wer"] < 20
    own, gaps = senone.Recognizer.load(structured.run, stage=name), []
    for utterance, samples in spoken[:6]:
        truth = recognizer.align(samples, utterance.text, 16000).words
        heard = own.transcribe(samples, 16000, nbest=3)
        aligned = own.align(samples, utterance.text, 16000)
        assert heard.alternatives[0].text == heard.text
        for found in (aligned, heard):
            if found.text == utterance.text:
                gaps += [
                    abs(a.start + a.end - b.start - b.end) / 2
                    for a, b in zip(found.words, truth, strict=True)
                ]
    assert np.median(gaps) < 0.25


@pytest.mark.parametrize("name", ["scrf", "transducer", "joint"])
def test_silence_noise_and_next_to_nothing_give_few_words(structured, name):
    own = senone.Recognizer.load(structured.run, stage=name)
    noise = np.random.default_rng(0).normal(size=80_000)
    for samples in (np.zeros(48_000), noise / 10, noise[:100] / 10, noise[:500] / 10):
        assert len(own.transcribe(samples, 16000).words) <= 1 + 3 * len(samples) / 16000


@pytest.mark.parametrize(
    ("stage", "settings"),
    [
        ("scrf", ["decoder=viterbi"]),
        ("joint", ["decoder=viterbi"]),
        ("joint", ["decoder.weights.attention=0"]),
        ("joint", ["language.vocabulary=closed"]),
    ],
)
def test_a_model_decodes_in_each_way_that_its_heads_allow(structured, stage, settings):
    assert rate(structured.run, settings, stage) < 0.6


def test_without_an_lm_the_labels_spell_the_words(structured, spoken):
    own = senone.Recognizer.load(structured.run, ["decoder.use_lm=false"], stage="scrf")
    found = [(own.transcribe(samples, 16000), utterance.text) for utterance, samples in spoken[:10]]
    assert sum(word.word in text.split() for one, text in found for word in one.words) > 5
    assert all(0 < word.confidence <= 1 for one, _ in found for word in one.words)


def test_the_beam_search_is_tuned_and_keeps_its_choice(structured, cli, tmp_path):
    run = shutil.copytree(structured.run, tmp_path / "run")
    code, out, _ = cli("tune", run, run / "dev.jsonl", "--minutes", "0.3")
    assert (code, "oracle" in out) == (0, True)
    assert senone.Recognizer.load(run).pipeline.passes.decoder.options.lm_weight


@pytest.mark.parametrize(
    ("stage", "given", "message"),
    [
        ("transducer", {"settings": ["decoder=viterbi"]}, "only the decoder beam"),
        ("chain", {"settings": ["decoder=beam"]}, "scores no labels. Use the decoder viterbi"),
        ("scrf", {"settings": ["decoder=greedy"]}, "is for CTC"),
        ("joint", {"rescore": SPEC}, "makes no lattices"),
    ],
)
def test_a_decoder_that_does_not_suit_a_model_is_refused(structured, stage, given, message):
    with pytest.raises(SenoneError, match=message):
        senone.Recognizer.load(structured.run, stage=stage, **given)


def test_each_stage_gets_a_decoder_that_suits_it(small_spec):
    stages = (
        f"stages: [{{model: gmm}}, {{model: {TINY}, features_from: gmm, loss: [ctc, attention]}}]"
    )
    spec = load_spec(
        small_spec(spec=stages), ["decoder.size=3", "stages.network.loss.ctc.weight=0.3"]
    )
    assert [stage.decoder.registration.name for stage in spec.stages] == ["viterbi", "beam"]
    assert spec.stages[1].loss.resolved()[0]["weight"] == 0.3


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (f"model: {TINY}\nloss: attention\ndecoder: viterbi", "Use beam"),
        (f"model: {TINY}\nloss: mbr", "in init_from"),
        (f"model: {TINY}\nloss: lf-mmi", "in align_with"),
        (f"model: {TINY}\nloss: [ctc, ctc]", "each loss once"),
        (f"model: {TINY}\nloss: [ctc, {{use: scrf, units: words}}]", "same units"),
        (f"model: {TINY}\nloss: scrf\ntraining: {{chunk_frames: 50}}", "whole utterances"),
        (f"model: {TINY}\nloss: attention\ndecoder: {{weights: {{ctc: 1}}}}", 'no head "ctc"'),
        (
            TWO_STAGES % ("attention", "smbr"),
            "Try mbr",
        ),
        (
            TWO_STAGES % ("ctc", f"mbr, model: {TINY[:-1]}, lstm]"),
            "same model",
        ),
    ],
)
def test_check_refuses_what_cannot_work(small_spec, cli, spec, message):
    code, out, err = cli("check", small_spec(spec=spec))
    assert code and message in " ".join((out + err).split())
