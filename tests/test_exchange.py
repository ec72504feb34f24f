"""Graphs and lattices as other toolkits read and write them."""

import json
import re
import shutil

import kaldifst
import numpy as np
import pytest

import senone
from senone import ScoreDecoder, SenoneError

YES_NO = "1 0 2 1 0.5\n1 1 1 0\n1 2 0 2 0.25\n2 2 3 0\n0 0 2 0\n0 1 1 0\n0\n2\n"


def write_fst(folder, text=YES_NO, const=False, words="<eps> 0\nyes 1\nno 2\n"):
    fst = kaldifst.compile(text)
    (kaldifst.StdConstFst(fst) if const else fst).write(str(folder / "graph.fst"))
    (folder / "words.txt").write_text(words)
    return folder / "graph.fst"


def frames(*columns):
    return 9 * np.eye(3, dtype=np.float32)[[*columns]] - 9


@pytest.mark.parametrize("const", [False, True])
def test_another_toolkits_graph_is_searched(const, tmp_path):
    decoder = ScoreDecoder.for_graph(write_fst(tmp_path, const=const), lattice_beam=30)
    for wanted in ({}, {"nbest": 2}):
        (found,) = decoder.decode([frames(0, 1, 1, 0, 1, 0, 2, 2)], **wanted)
        assert [(w.word, w.start, w.end) for w in found.words] == [
            ("yes", 0.01, 0.04),
            ("yes", 0.04, 0.06),
            ("no", 0.06, 0.08),
        ]
    turned = ScoreDecoder.for_graph(tmp_path / "graph.fst", columns=[2, 1, 0])
    assert turned.decode([frames(2, 0, 0)])[0].text == "no"


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"text": "0 1 0 0\n1 0 0 0\n0\n"}, "cycle of input epsilons"),
        ({"words": "<eps> 0\nyes 1\n"}, "has the output 2"),
        ({"words": "<eps> 0\nyes\n"}, "words.txt:2"),
    ],
)
def test_a_graph_that_cannot_be_searched_is_refused(fault, message, tmp_path):
    with pytest.raises(SenoneError, match=message):
        ScoreDecoder.for_graph(write_fst(tmp_path, **fault))


@pytest.mark.parametrize("kept", [0, 10, -9])
def test_a_damaged_graph_is_an_error(kept, tmp_path):
    path = write_fst(tmp_path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(SenoneError, match=r"graph\.fst"):
        ScoreDecoder.for_graph(path)


def test_a_written_graph_is_read_by_openfst_and_gives_the_same_results(
    cli, demo_run, recognizer, spoken, tmp_path
):
    run = shutil.copytree(demo_run, tmp_path / "run")
    assert cli("graph", run, "-o", tmp_path / "graph")[0] == 0
    theirs = kaldifst.StdConstFst.read(str(tmp_path / "graph/graph.fst"))
    assert theirs.num_states == len(recognizer.pipeline.graph().graph.final)
    again = senone.Recognizer.load(run, graph=tmp_path / "graph/graph.fst")
    assert again.transcribe(spoken[0][1], 16000) == recognizer.transcribe(spoken[0][1], 16000)
    assert "is there already" in cli("graph", run, "-o", tmp_path / "graph")[2]
    cli("graph", run, "-o", tmp_path / "plain", "--words-only")
    plain = senone.Recognizer.load(run, graph=tmp_path / "plain/graph.fst")
    assert plain.transcribe(spoken[0][1], 16000).text == spoken[0][0].text


def test_decode_writes_alternatives_posteriors_and_lattices(cli, demo_run, clips):
    path, _, text = clips[0]
    wide = ("--set", "decoder.lattice_beam=40", "--set", "decoder.beam=40")
    row = json.loads(cli("decode", demo_run, path, "--nbest", 3, *wide)[1])
    costs = [one["cost"] for one in row["alternatives"]]
    assert row["alternatives"][0] == {"text": text, "cost": 0} and costs == sorted(set(costs))
    assert len(costs) == 3 and all(0.5 < word["confidence"] <= 1 for word in row["words"])
    slf = cli("decode", demo_run, path, "-f", "slf", *wide)[1]
    nodes, links = map(int, re.search(r"^N=(\d+) L=(\d+)$", slf, re.M).groups())
    assert (slf.count("\nI="), slf.count("\nJ=")) == (nodes, links)
    assert set(re.findall(r"W=(\S+)", slf)) > set(text.split())
    assert (
        "no place for alternatives" in cli("decode", demo_run, path, "--nbest", 3, "-f", "srt")[2]
    )
