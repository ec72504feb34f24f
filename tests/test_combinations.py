"""Each installed model with each loss and decoder, and each optimizer with each parallelizer.

A combination trains, is saved, loads and decodes, or `check` refuses it with the reason.
"""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import soundfile

import senone
from senone.demo import SPEC
from senone.interfaces import ALIGNMENTS, NETWORK, TRAINED_HEADS
from senone.plugins import installed
from senone.training.checking import check_spec

MODELS, LOSSES, DECODERS, OPTIMIZERS, PARALLELIZERS = map(
    installed().names, ("model", "loss", "decoder", "optimizer", "parallelizer")
)
SMALL = {
    "size": 8, "channels": 8, "layers": 1, "heads": 2, "order": 1, "nbest": 2, "grams": 4,
    "workers": 2, "combine": 2,
}  # fmt: skip
"""For any component that has such an option."""
SMALL_GMM = {"use": "gmm", "context": "monophone", "transform": "deltas", "adapt": "none"}
ALIGNER = {"name": "aligner", "model": SMALL_GMM}
NARROW_BEAM = {"use": "beam", "size": 2, "lm_weight": 1, "word_penalty": 0, "unknown_penalty": 0}
"""Untrained heads rule nothing out, so tuning a wide one would take most of the time."""
REASON = re.compile(r'"[\w-]+" needs .+, which nothing in this stage provides|needs an NVIDIA GPU')


def registered(kind, name):
    return installed().find(kind, name).registration


def small(kind, name):
    known = registered(kind, name).options.model_fields
    return {"use": name} | {option: x for option, x in SMALL.items() if option in known}


def turn(loss):
    """Those that need a trained model come later, and last one that names its own decoder."""
    own = registered("loss", loss)
    return TRAINED_HEADS in own.needs, "decoder" in own.defaults


def stage_of(name, model, **components):
    stage = {"name": name} | {kind: small(kind, own) for kind, own in components.items()}
    if NETWORK not in registered("model", model).provides:
        return stage | {"model": SMALL_GMM if model == "gmm" else model}
    blocks = [small("model", block) for block in dict.fromkeys(("subsample", model))]
    return stage | {"model": blocks, "training": {"steps": 2, "batch_frames": 300}}


@dataclass
class Trial:
    """The stages that `check` accepts are trained in one run, so that workers start once."""

    folder: Path
    data: dict
    stages: dict = field(default_factory=lambda: {"aligner": ALIGNER})
    refusals: dict = field(default_factory=dict)

    def spec(self, stages, **keys):
        lexicon = str(SPEC.parent / "corpus/lexicon.txt")
        spec = {"data": self.data, "language": {"lexicon": lexicon, "order": 1}, "stages": stages}
        (path := self.folder / "spec.yaml").write_text(json.dumps(spec | keys))
        return path

    def lineage(self, stage):
        sources = filter(None, map(stage.get, ("align_with", "init_from")))
        return [*(own for name in sources for own in self.lineage(self.stages[name])), stage]

    def refusal(self, stage, **keys):
        errors = check_spec(self.spec(self.lineage(stage), **keys), [], False).errors
        return " ".join(error.message for error in errors)

    def offer(self, *forms):
        """The first form of a stage that is accepted."""
        for stage in forms:
            self.refusals[stage["name"]] = self.refusal(stage)
            if not self.refusals[stage["name"]]:
                self.stages[stage["name"]] = stage
                return

    def train(self, lender=None, decoder=None):
        """The stages that the decoder fits are tuned with it, if the last one is among them."""
        stages = [*self.stages.values()]
        spec = self.spec(
            stages, decoder=None if self.refusal(stages[-1], decoder=decoder) else decoder
        )
        senone.train(spec, self.folder / "run", borrow_from=lender and lender.folder / "run")
        return self

    def decodes_or_is_refused(self, name, clip, decoder=None):
        """Returns whether it decoded."""
        refusal, settings = self.refusals[name], []
        if decoder and not refusal:
            refusal = self.refusal(self.stages[name], decoder=decoder)
            settings = [f"decoder={decoder}"]
        if refusal:
            assert REASON.search(refusal)
            return False
        heard = senone.Recognizer.load(self.folder / "run", settings, stage=name).transcribe(clip)
        assert 0 <= heard.confidence <= 1
        assert all(0 <= word.start < word.end <= heard.duration + 0.1 for word in heard.words)
        return True


@pytest.fixture(scope="module")
def shortest(clips):
    return sorted(clips, key=lambda row: soundfile.info(row[0]).frames)[:5]


@pytest.fixture(scope="module")
def aligner(shortest, tmp_path_factory):
    folder = tmp_path_factory.mktemp("aligner")
    for name, rows in {"train": shortest[1:], "dev": shortest[1:2]}.items():
        lines = (json.dumps({"audio": str(path), "text": text}) for path, _, text in rows)
        (folder / f"{name}.jsonl").write_text("\n".join(lines))
    return Trial(folder, {"root": str(folder), "train": "train.jsonl", "dev": "dev.jsonl"}).train()


@pytest.fixture(scope="module", params=MODELS)
def with_each_loss(request, aligner, tmp_path_factory):
    trial = Trial(tmp_path_factory.mktemp(request.param), aligner.data)
    for loss in sorted(LOSSES, key=turn):
        stage, needs = stage_of(loss, request.param, loss=loss), registered("loss", loss).needs
        if TRAINED_HEADS in needs:
            networks = [name for name, own in trial.stages.items() if "training" in own]
            trial.offer(stage, *(stage | {"init_from": name} for name in networks))
        else:
            trial.offer(stage | {"align_with": "aligner"} if ALIGNMENTS in needs else stage)
    return trial.train(aligner, NARROW_BEAM)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_model_works_with_a_loss_and_each_decoder_or_is_refused(with_each_loss, loss, shortest):
    trial = with_each_loss
    worked = [trial.decodes_or_is_refused(loss, shortest[0][0], decoder) for decoder in DECODERS]
    assert any(worked) == (loss in trial.stages)


def test_a_block_takes_every_loss_of_networks(with_each_loss):
    is_block = any("training" in stage for stage in with_each_loss.stages.values())
    fitting = {loss for loss in LOSSES if (NETWORK in registered("loss", loss).needs) == is_block}
    assert with_each_loss.stages.keys() - {"aligner"} == fitting


@pytest.fixture(scope="module")
def with_each_optimizer(aligner, tmp_path_factory):
    trial = Trial(tmp_path_factory.mktemp("optimizers"), aligner.data)
    for optimizer in OPTIMIZERS:
        for parallelizer in PARALLELIZERS:
            name = f"{optimizer}-{parallelizer}"
            parts = {"optimizer": optimizer, "parallelizer": parallelizer}
            trial.offer(stage_of(name, "dnn", **parts), stage_of(name, "gmm", **parts))
    return trial.train(aligner, "greedy")


@pytest.mark.parametrize("parallelizer", PARALLELIZERS)
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_an_optimizer_works_with_a_parallelizer(
    with_each_optimizer, optimizer, parallelizer, shortest
):
    name = f"{optimizer}-{parallelizer}"
    assert with_each_optimizer.decodes_or_is_refused(name, shortest[0][0])
