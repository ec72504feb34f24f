import json
import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import torch

import senone
from enumeration import case
from networks import make
from senone.errors import SenoneError
from senone.interfaces import Tally
from senone.storage import load_arrays
from senone_distributed.synchronous import flattened, unflatten_into

NETWORK = "[subsample, {use: dnn, size: 24, layers: 2, window: 3}]"
STAGES = f"""stages:
- {{name: gmm, model: {{use: gmm, context: monophone, transform: deltas}}, parallelizer: ddp}}
- name: hybrid
  align_with: gmm
  features_from: gmm
  model: {NETWORK}
  optimizer: {{use: natural-gradient, lr: 0.2}}
  parallelizer: {{use: ddp, batches: 3}}
  training: {{epochs: 2, realign_every: 1}}
"""
LONG = f"""model: {NETWORK}
parallelizer: {{use: averaging, frames: 4000, momentum: 0.5}}
training: {{epochs: 40, average: 1}}
"""
QUICK_SAVES = """import sys, senone.__main__, senone.training.loop
senone.training.loop.CHECKPOINT_SECONDS = 0
senone.__main__.main()"""


def stored(run, stage):
    return load_arrays(*run.glob(f"stages/{stage}-*.safetensors"))[0]


def with_a_test_set(spec):
    spec.write_text(spec.read_text().replace("train.tsv", "train.tsv, test: 20%"))
    return spec


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_two_workers_give_what_one_does(small_spec, clips, tmp_path):
    spec = with_a_test_set(
        small_spec([*clips, (tmp_path / "train.tsv", clips[0][1], "one")], STAGES)
    )
    one, two = (
        senone.train(
            spec,
            tmp_path / str(n),
            [f"stages.{name}.parallelizer.workers={n}" for name in ("gmm", "hybrid")],
        )
        for n in (1, 2)
    )
    assert one.unreadable == two.unreadable != []
    for stage in ("gmm", "hybrid"):
        alone, together = stored(one.run, stage), stored(two.run, stage)
        for name, array in alone.items():
            np.testing.assert_allclose(
                together[name].astype(float), array, atol=2e-3, rtol=1e-3, err_msg=name
            )
    texts = [
        [json.loads(line)["text"] for line in (r.run / "test-hypotheses.jsonl").open()]
        for r in (one, two)
    ]
    assert texts[0] == texts[1] != []
    assert not torch.distributed.is_initialized()


def test_a_killed_worker_stops_the_run_and_it_resumes_with_fewer(small_spec, tmp_path):
    spec, run = small_spec(spec=LONG), tmp_path / "run"
    command = [sys.executable, "-c", QUICK_SAVES, "train", spec, "-o", run]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as leader:
        wait_for(lambda: any(run.glob("stages/*.checkpoint")) or leader.poll() is not None)
        (worker,) = (process := psutil.Process(leader.pid)).children()
        sockets = [*process.net_connections(), *worker.net_connections()]
        worker.send_signal(signal.SIGKILL)
        said = " ".join(leader.communicate(timeout=60)[1].split())
    assert {one.laddr.ip for one in sockets} <= {"127.0.0.1", "::1"} and sockets
    assert leader.returncode == 1 and "Traceback" not in said
    assert "Worker 1 was killed by signal 9" in said
    steps, updates = load_arrays(*run.glob("stages/*.checkpoint"))[1]["position"]["steps"], []
    result = senone.train(spec, run, ["parallelizer.workers=1"], listener=updates.append)
    progress = [
        e.fraction
        for e in updates
        if getattr(e, "step", "") == "training" and hasattr(e, "fraction")
    ]
    assert steps and progress[1] > 0
    assert result.stages[0]["dev"]["label_accuracy"] > 30


def test_two_torchrun_nodes_share_shards_of_unequal_length(small_spec, clips, tmp_path):
    first = "{name: gmm, model: {use: gmm, context: monophone, transform: deltas, adapt: none}}"
    second = f"""{{name: hybrid, align_with: gmm, model: {NETWORK}, optimizer: natural-gradient,
        parallelizer: {{use: averaging, workers: 5, frames: 2000}},
        training: {{epochs: 4, minutes: 5, batch_frames: 1100}}}}"""
    spec = with_a_test_set(small_spec(clips[:-1], f"stages: [{first}, {second}]"))
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nnodes=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    command = ["-m", "senone", "train", spec, "-o", tmp_path / "run", "--json"]
    given = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    nodes = [
        subprocess.Popen(
            [*launcher, f"--node-rank={n}", *command], stdout=subprocess.PIPE, env=given
        )
        for n in (0, 1)
    ]
    said = [node.communicate(timeout=240)[0] for node in nodes]
    assert ([node.returncode for node in nodes], said[1]) == ([0, 0], b"")
    assert json.loads(said[0])["stages"][1]["dev"]["frame_accuracy"] > 30


def test_stages_have_to_agree_on_their_workers(small_spec, tmp_path):
    with pytest.raises(SenoneError, match="the same number of workers"):
        senone.train(
            small_spec(spec=STAGES), tmp_path / "run", ["stages.gmm.parallelizer.workers=3"]
        )


def test_block_momentum_follows_the_published_recursion():
    model, *_ = case("ctc", [[3]], [4], units="phones")
    (averaging := make("parallelizer", "averaging", momentum=0.6)).begin(model)
    weights = averaging.weights()
    centre, move = flattened(weights), 0
    for change in torch.randn(4, len(centre)):

        def update(tally, own, change=change):
            unflatten_into(weights, flattened(weights) + change)

        averaging.advance(lambda own: Tally({}, 0, 1), update, range(1))
        centre = centre + (move := 0.6 * move + change)
        torch.testing.assert_close(flattened(weights), centre + 0.6 * move)


def test_the_last_mixture_favours_the_better_models():
    model, loss, batch = case("ctc", [[3], [4]], [6, 5], units="phones")
    (averaging := make("parallelizer", "averaging")).begin(model)
    weights = averaging.weights()

    def work(own):
        loss.add(model, senone.interfaces.Epoch(), batch, tally := Tally({}))
        return tally

    start = flattened(weights)
    work(range(1))
    slope = flattened([weight.grad for weight in weights])
    model.weights.zero_grad()
    averaging.latest.extend([start + 0.1 * slope, start - 0.1 * slope, start + 0.2 * slope])
    assert averaging.conclude(work, range(50))
    assert (flattened(weights) - start) @ slope / (slope @ slope) == pytest.approx(-0.1, abs=0.01)
