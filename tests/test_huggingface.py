import json
import shutil

import numpy as np
import pytest
import soundfile
import torch

import senone
from senone import SenoneError, testing
from senone.corpus.audio import read_audio
from senone.neural.layers import Padding
from senone.scoring import count_errors
from senone.storage import load_arrays
from senone_huggingface import EncoderOptions
from senone_huggingface.encoder import PretrainedEncoder

transformers = pytest.importorskip("transformers")
TOKENS = [*"abcdefghijklmnopqrstuvwxyz", "/", "[UNK]", "[PAD]"]
REAL = "facebook/wav2vec2-base-960h"


def save_checkpoint(folder, kind="Wav2Vec2ForCTC", **options):
    """A tiny one with random weights, whose blank is last and whose separator is unusual."""
    sizes = {
        "hidden_size": 16,
        "num_hidden_layers": 3,
        "num_attention_heads": 2,
        "intermediate_size": 16,
    }
    sizes |= {"conv_dim": [8] * 7, "num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2}
    config = transformers.Wav2Vec2Config(
        vocab_size=29, pad_token_id=28, initializer_range=1.0, **sizes, **options
    )
    torch.manual_seed(0)
    network = getattr(transformers, kind)(config).eval()
    network.save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps({token: n for n, token in enumerate(TOKENS)}))
    marks = {"word_delimiter_token": "/", "unk_token": "[UNK]", "pad_token": "[PAD]"}
    transformers.Wav2Vec2CTCTokenizer(folder / "vocab.json", **marks).save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    return network


def inputs(samples):
    return transformers.Wav2Vec2FeatureExtractor()(
        samples, sampling_rate=16000, return_tensors="pt"
    )


def test_a_checkpoint_folder_is_read_as_its_own_tokenizer_reads_it(spoken, tmp_path):
    network, samples = save_checkpoint(tmp_path), spoken[0][1]
    best = network(**inputs(samples)).logits[0].argmax(1)
    expected = transformers.AutoTokenizer.from_pretrained(tmp_path).decode(
        best.masked_fill(best == 27, 28)
    )
    recognizer = senone.Recognizer.load(f"hf:{tmp_path}", ["decoder.lm_weight=0.01"])
    assert (
        recognizer.transcribe(samples, 16000).text.split()
        == expected.replace("/", " ").split()
        != []
    )
    assert recognizer.transcribe(samples[5000:5300], 16000).text == ""
    assert recognizer.align(samples, "[cough] at 10:30 José", 16000).text == "at 10 30 josé"


@pytest.mark.parametrize("stable", [False, True])
def test_frozen_and_tuned_layers_together_are_the_pretrained_encoder(stable, spoken, tmp_path):
    network = save_checkpoint(tmp_path, "Wav2Vec2Model", do_stable_layer_norm=stable)
    encoder = PretrainedEncoder(EncoderOptions(folder=tmp_path, layers=2, tuned=1))
    samples = spoken[0][1]
    encoder.configure(8000)
    frames = torch.tensor(encoder.extract(samples))
    ((layer,),) = (block.layers(encoder.size) for block in encoder.blocks())
    padded = torch.cat([frames, torch.randn(9, encoder.size)])[None]
    found = layer.eval()(padded, Padding(torch.tensor([len(frames)]), padded.shape[1]))[0, :-9]
    expected = network(**inputs(samples), output_hidden_states=True).hidden_states[2][0]
    torch.testing.assert_close(found, torch.layer_norm(expected, [encoder.size]), atol=2e-3, rtol=0)


def test_the_frontend_keeps_its_contract(tmp_path):
    save_checkpoint(tmp_path, "Wav2Vec2Model")
    testing.check("frontend", "huggingface", folder=tmp_path, layers=2)


def test_a_fine_tuned_run_decodes_without_the_checkpoint(small_spec, clips, tmp_path):
    before = (
        save_checkpoint(tmp_path / "tiny", "Wav2Vec2Model")
        .encoder.layers[1]
        .attention.k_proj.weight
    )
    frontend = "frontend: {use: huggingface, folder: tiny, layers: 2, tuned: 1}"
    spec = small_spec(
        clips[::3], f"{frontend}\nmodel: {{use: dnn, size: 8, layers: 1}}\ntraining: {{steps: 3}}"
    )
    run = senone.train(spec, tmp_path / "run", [f"data.test={tmp_path}/train.tsv"]).run
    after = load_arrays(*run.glob("stages/dnn-*"))[0][
        "model.weights.encoder.layers.0.layer.attention.k_proj.weight"
    ]
    assert 0 < np.abs(after - before.detach().numpy()).max() < 1e-3
    shutil.rmtree(tmp_path / "tiny")
    found = senone.Recognizer.load(run).transcribe_all(senone.read_corpus(run / "test.jsonl"))
    then = map(json.loads, (run / "test-hypotheses.jsonl").read_text().splitlines())
    assert [one.as_dict() for one in found] == [*then]


def test_what_cannot_be_decoded_is_named(tmp_path):
    save_checkpoint(tmp_path / "bare", "Wav2Vec2Model")
    transformers.WhisperConfig().save_pretrained(tmp_path / "whisper")
    for name, message in (
        ("bare", "not been trained to transcribe"),
        ("whisper", "only those with CTC"),
        ("gone", "no such folder"),
    ):
        with pytest.raises(SenoneError, match=message):
            senone.Recognizer.load(f"hf:{tmp_path / name}")


def test_a_checkpoints_own_code_is_not_run(tmp_path):
    save_checkpoint(tmp_path)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(own))
    with pytest.raises(SenoneError, match="custom code"):
        senone.Recognizer.load(f"hf:{tmp_path}")
    assert not (tmp_path / "ran").exists()


def test_a_checkpoint_cannot_choose_code_for_its_attention(tmp_path):
    save_checkpoint(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"attn_implementation": "other"}))
    frontend = senone.Recognizer.load(f"hf:{tmp_path}").pipeline.frontend
    assert frontend.network.config._attn_implementation == "sdpa"
    assert len(frontend.extract(np.ones(100 * 16000, np.float32))) == 4999


def test_init_offers_it_for_a_tiny_corpus(cli, small_spec, tmp_path):
    table = small_spec().with_name("train.tsv")
    assert "--pretrained" in cli("init", table, "-o", tmp_path / "plain.yaml")[1]
    assert (
        "use: huggingface" in cli("init", table, "-o", tmp_path / "other.yaml", "--pretrained")[1]
    )


def test_wav2vec2_decodes_and_aligns_real_speech(cli, shared_data, tmp_path):
    try:
        transformers.AutoConfig.from_pretrained(REAL)
    except OSError:
        pytest.skip("the model hub is out of reach")
    utterance = min(
        senone.read_corpus(shared_data / "librispeech/tune"), key=lambda u: abs(len(u.text) - 60)
    )
    lm, path = tmp_path / "lm.arpa", tmp_path / "clip.wav"
    soundfile.write(path, np.pad(read_audio(utterance.audio, 16000), (32000, 0)), 16000)
    path.with_suffix(".txt").write_text(utterance.text)
    cli("lm", "estimate", path.with_suffix(".txt"), "-o", lm)
    heard, aligned = (
        json.loads(cli(*command, f"hf:{REAL}", path, "-f", "jsonl")[1])
        for command in (("decode", "--lm", lm), ("align",))
    )
    assert aligned["text"] == utterance.text and heard["words"][0]["start"] > 2
    assert count_errors(utterance.text.split(), heard["text"].split()).errors <= 1
    for ours, theirs in zip(heard["words"], aligned["words"], strict=True):
        assert ours["word"] != theirs["word"] or (ours["start"], ours["end"]) == pytest.approx(
            (theirs["start"], theirs["end"]), abs=0.05
        )
