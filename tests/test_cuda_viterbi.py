"""Against the reference search and the CPU's: on a GPU, or else on stand-ins for one."""

import json
import math
import os
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import distributions

import numpy as np
import pytest
import torch

import reference_search as reference
import senone
from gpu_stand_ins import OneThread, Simulator
from senone import testing
from senone.demo import SPEC
from senone.errors import SenoneError
from senone.graph.grammar import ngram_graph
from senone.interfaces import FILLERS, SearchOptions, SearchSettings
from senone.language.arpa_writing import write_arpa
from senone.language.kneser_ney import estimate
from senone.language.lexicon import Pronunciation
from senone.language.vocabulary import Vocabulary
from senone.recognition.feeding import Feeding
from senone.recognition.frames import RepeatSkipper
from senone_cuda_viterbi import decoder, gpu
from senone_cuda_viterbi.room import Room
from senone_viterbi.decoder import ViterbiDecoder
from test_viterbi import PLAIN, assert_same, random_case, two_words

HAS_GPU = torch.cuda.is_available()
VOCABULARY = Vocabulary.build({w: [Pronunciation(("x",))] for w in "abc"}, (*FILLERS, "x"), False)
LM = ngram_graph(estimate(["ab", "abc", "cab", "bb"], 3), VOCABULARY.index)


@pytest.fixture(params=["gpu"] if HAS_GPU else ["simulator", "one thread"])
def cases(request, monkeypatch):
    """How many random ones there is time for."""
    if not HAS_GPU:
        own = Simulator(threads=3, blocks=2) if request.param == "simulator" else OneThread()
        monkeypatch.setattr(gpu, "open_gpu", lambda: own)
    return 4 if request.param == "simulator" else 100


def search_all(graphs, matrices, settings=PLAIN, lm=None, shift=None, skips=False, **options):
    own = decoder.CudaViterbi(SearchOptions(**{"beam": 1e4} | options))
    lengths = np.array([*map(len, matrices)])
    return own.search_all(graphs, own.joined(matrices), lengths, settings, lm, shift, skips)


def on_the_cpu(graph, scores, settings, lm=None, shift=None, skipper=None, **options):
    search = ViterbiDecoder(SearchOptions(**{"beam": 1e4} | options)).start(graph, settings, lm)
    (feeding := Feeding(search, shift, skipper, True)).feed(scores)
    return feeding


def assert_alike(path, expected):
    assert (path.complete, path.cost) == (expected.complete, pytest.approx(expected.cost, abs=1e-3))
    assert [*path.labels, *path.frames] == [*expected.labels, *expected.frames]


def paths_of(lattice, frames):
    """The least cost of each sequence of inputs and labels."""
    found = {}
    for cost, *path in reference.all_paths(lattice.graph, frames):
        found[*path] = min(found.get((*path,), math.inf), cost + lattice.offset)
    return found


def test_each_utterance_gets_the_reference_path_through_its_own_graph(cases):
    graphs, matrices = zip(*(random_case(n, frames=n % 9) for n in range(2 * cases)), strict=True)
    found = search_all(graphs, matrices, SearchSettings(2.0, word_penalty=0.7, look_ahead=1))
    for graph, scores, searched in zip(graphs, matrices, found, strict=True):
        assert_same(searched.best(), reference.search(graph, scores, 2.0, 0.7))


def test_tokens_in_one_state_are_kept_apart_by_their_lm_state(cases):
    given = [random_case(n, frames=6, words=len(VOCABULARY.words)) for n in range(cases)]
    for (graph, scores), searched in zip(
        given, search_all(*zip(*given, strict=True), lm=LM), strict=True
    ):
        assert_same(searched.best(), reference.search(graph, scores, lm=LM))


def test_ties_give_a_best_path_and_the_same_one_in_any_batch(cases):
    graphs, matrices = zip(*(random_case(n, frames=4, states=6) for n in range(cases)), strict=True)
    for graph, scores in zip(graphs, matrices, strict=True):
        graph.arcs["cost"], graph.final[:], scores[:] = 1, graph.final.round(), scores > 0
    forwards, backwards = search_all(graphs, matrices), search_all(graphs[::-1], matrices[::-1])
    for number, (graph, scores) in enumerate(zip(graphs, matrices, strict=True)):
        assert_alike(path := forwards[number].best(), backwards[cases - 1 - number].best())
        paths = {
            (cost - scores[range(4), inputs].sum(), labels)
            for cost, inputs, labels in reference.all_paths(graph, 4)
        }
        assert path.complete == bool(paths)
        assert not paths or (min(paths)[0] == path.cost and (path.cost, (*path.labels,)) in paths)


@pytest.mark.parametrize("options", [{"beam": 2.5}, {"beam": 9, "max_active": 3}])
def test_it_prunes_as_the_cpu_does(cases, options):
    given = [random_case(n, frames=4 + cases // 20, states=30) for n in range(cases)]
    settings = SearchSettings(1.0, word_penalty=0.3, unknown_penalty=0.5, look_ahead=0.5)
    found = search_all(*zip(*given, strict=True), settings, **options)
    for (graph, scores), searched in zip(given, found, strict=True):
        assert_alike(searched.best(), on_the_cpu(graph, scores, settings, **options).best())


@pytest.mark.parametrize("lm", [None, LM])
def test_a_lattice_has_every_path_within_its_beam(cases, lm):
    given = [random_case(n, frames=n % 5, words=len(VOCABULARY.words)) for n in range(cases)]
    settings = replace(PLAIN, lattice_beam=3)
    found = search_all(*zip(*given, strict=True), settings, lm)
    for (graph, scores), searched in zip(given, found, strict=True):
        lattices = searched.lattice(), on_the_cpu(graph, scores, settings, lm).lattice()
        ours, theirs = (paths_of(lattice, len(scores)) for lattice in lattices)
        assert ours == pytest.approx(theirs, abs=1e-3)
        assert sorted(lattices[0].frames) == sorted(lattices[1].frames)


def test_it_shifts_and_skips_frames_as_the_cpu_does(cases):
    graph, shift = random_case(3)[0], np.array([0, 1, -1, 0.5], np.float32)
    repeated = (np.repeat(3 * random_case(n, frames=n % 4)[1], 2, axis=0) for n in range(cases))
    matrices = [scores + random_case(9, frames=len(scores))[1] for scores in repeated]
    found = search_all([graph], matrices, shift=shift, skips=True, skip_margin=1)
    assert sum(len(one.searched_scores()) for one in found) < sum(map(len, matrices))
    for scores, searched in zip(matrices, found, strict=True):
        expected = on_the_cpu(graph, scores, PLAIN, shift=shift, skipper=RepeatSkipper(1.0))
        assert_alike(searched.best(), expected.best())
        assert np.array_equal(searched.searched_frames(), expected.searched_frames())
        assert np.array_equal(searched.searched_scores(), expected.searched_scores())


@pytest.mark.parametrize("full", ["offers", "trace", "links", "marks", "lattice_links"])
def test_a_full_buffer_is_noticed_and_the_utterance_done_again(cases, full, monkeypatch):
    arcs = [(0, symbol, 4 + symbol, 0.1 * symbol, 1) for symbol in range(4)]
    graph = reference.make_graph([*arcs, (1, -1, 1, 0.0, 2), (2, -1, 1, 0.5, 0)], [0, 0, 0])
    matrices = [random_case(n, frames=frames)[1] for n, frames in enumerate((4, 0))]
    cramped = replace(Room(64, 64, 64, 64, 64), **{full: 1})
    monkeypatch.setattr(decoder, "first_room", lambda _: cramped)
    for module in ("room", "decoder"):
        monkeypatch.setattr(f"senone_cuda_viterbi.{module}.SPARE_FRAMES", 1)
    found = search_all([graph], matrices, settings := replace(PLAIN, lattice_beam=2))
    assert len(found.launches) > 1
    for scores, searched in zip(matrices, found, strict=True):
        assert_same(searched.best(), reference.search(graph, scores))
        expected = paths_of(on_the_cpu(graph, scores, settings).lattice(), len(scores))
        assert paths_of(searched.lattice(), len(scores)) == pytest.approx(expected, abs=1e-3)


def test_impossible_scores_give_an_incomplete_path_and_spoil_no_other(cases):
    matrices = [np.full((3, 2), -np.inf, np.float32), np.array([[0, -1]], np.float32)]
    dead, alive = search_all([two_words()], matrices, replace(PLAIN, lattice_beam=5))
    assert (dead.best().complete, len(dead.lattice().graph.arcs)) == (False, 0)
    assert_same(alive.best(), reference.search(two_words(), matrices[1]))


def test_findings_that_the_memory_cannot_hold_at_once_take_several_launches(monkeypatch):
    monkeypatch.setattr(gpu, "open_gpu", lambda: OneThread(free=200_000))
    matrices = [random_case(n)[1][:, :2] for n in range(9)]
    found = search_all([two_words()], matrices, replace(PLAIN, lattice_beam=1))
    assert len(found.launches) > 2
    for scores, searched in zip(matrices, found, strict=True):
        assert_same(searched.best(), reference.search(two_words(), scores))


def test_an_utterance_that_the_memory_cannot_hold_is_refused(monkeypatch):
    monkeypatch.setattr(gpu, "open_gpu", lambda: OneThread(free=1000))
    with pytest.raises(SenoneError, match=r"Lower decoder\.beam"):
        search_all([two_words()], [np.zeros((3, 2), np.float32)])


@pytest.fixture
def quick_gpu(monkeypatch):
    """With so little memory that speech goes in several batches."""
    if not HAS_GPU:
        monkeypatch.setattr(gpu, "open_gpu", lambda: OneThread(free=1 << 30))
    monkeypatch.setattr(decoder, "MOST_FRAMES", 1500)


def assert_same_results(ours, theirs):
    for own, other in zip(ours, theirs, strict=True):
        assert own.text == other.text
        assert own.confidence == pytest.approx(other.confidence, abs=0.05)
        times = ([x for word in one.words for x in (word.start, word.end)] for one in (own, other))
        assert next(times) == pytest.approx(next(times), abs=0.031)


def test_it_keeps_a_decoders_contract(quick_gpu):
    testing.check("decoder", "cuda-viterbi")


def test_an_adapted_gmm_hears_and_aligns_as_on_the_cpu(quick_gpu, demo_run, recognizer, spoken):
    own, utterances = senone.Recognizer.load(demo_run, device="cuda"), [u for u, _ in spoken[:24]]
    assert isinstance(own.pipeline.passes.decoder, decoder.CudaViterbi)
    assert_same_results(own.transcribe_all(utterances), recognizer.transcribe_all(utterances))
    assert_same_results(own.align_all(utterances), recognizer.align_all(utterances))
    ours, theirs = (
        one.transcribe(spoken[0][1][::-1], 16000, nbest=5).alternatives for one in (own, recognizer)
    )
    assert [one.text for one in ours] == [one.text for one in theirs] and len(ours) > 1
    assert own.transcribe(np.zeros(100), 16000).text == ""
    with pytest.raises(SenoneError, match='device="cpu"'):
        own.stream()


def test_spectra_and_mixtures_on_the_device_are_the_hosts(recognizer, spoken):
    frontend, head = recognizer.pipeline.frontend, recognizer.pipeline.passes.head
    device, recordings = "cuda" if HAS_GPU else "cpu", [spoken[0][1], np.zeros(9), spoken[1][1]]
    extracted = frontend.extract_all(recordings, device)
    for own, samples in zip(extracted, recordings, strict=True):
        np.testing.assert_allclose(own, frontend.extract(samples), atol=1e-3)
    features, size = [*frontend.finish(extracted)], head.feature_format[0]
    adaptations = [np.eye(size, size + 1, dtype=np.float32), None, None]
    scores = head.score_all(features, adaptations, device)
    for number in (0, 2):
        expected = np.concatenate([*head.score(features[number], adaptations[number])])
        np.testing.assert_allclose(scores[number].cpu(), expected, rtol=1e-4, atol=1e-2)


NETWORKS = """
decoder: {use: cuda-viterbi, joint_weight: 0.3}
stages:
- {name: gmm, model: {use: gmm, context: monophone, transform: deltas, adapt: none}}
- {name: hybrid, align_with: gmm, features_from: gmm, model: [{use: cnn, channels: 32, layers: 1}],
   optimizer: {lr: 0.02}, training: {epochs: 4, realign_every: 3}}
"""


def test_a_spec_trains_with_it_and_the_run_decodes_on_either(
    quick_gpu, small_spec, cli, tmp_path, monkeypatch
):
    run = senone.train(small_spec(spec=NETWORKS), tmp_path / "run", ["data.test=10%"])
    assert run.stages[-1]["test"]["wer"] < 40
    command = "decode", run.run, run.run / "test.jsonl", "-f", "jsonl"
    ours = cli(*command, "--device", "cuda")[1]
    monkeypatch.setattr(gpu, "open_gpu", None)
    theirs = cli(*command, "--device", "cpu")[1]
    texts = ([json.loads(line)["text"] for line in own.splitlines()] for own in (ours, theirs))
    assert next(texts) == next(texts) != []


def test_anyones_ctc_scores_stay_tensors_and_unknown_words_are_spelled(quick_gpu, tmp_path):
    write_arpa(estimate([["AB", "BA"], ["AB"]], 2), lm := tmp_path / "lm.arpa")
    own, usual = (senone.ScoreDecoder.for_ctc("_|ABC", lm=lm, device=x) for x in ("cuda", "cpu"))
    said = [[*map("_|ABC".index, text)] for text in ("_AAB_|_BA__", "AB|C_CAC|BA", "___________")]
    scores = 14 * torch.eye(5)[said,] + torch.rand(3, 11, 5, generator=torch.manual_seed(0)) - 15
    for given in (scores.cuda() if HAS_GPU else scores, scores.softmax(2).numpy()):
        found = own.decode(given, [11, 11, 0], confidence=True)
        assert [one.text for one in found] == ["AB BA", "AB CCAC BA", ""]
        assert_same_results(found, usual.decode(given, [11, 11, 0], confidence=True))
    scores[1, 3, 2] = torch.nan
    with pytest.raises(SenoneError, match="utterance 1 hold nan"):
        own.decode(scores)


def test_a_threshold_from_the_cpu_holds_on_the_gpu(quick_gpu, demo_run, recognizer):
    own = senone.Recognizer.load(demo_run, device="cuda")
    assert own.pipeline.policy.setup.holds_for(recognizer.pipeline.policy.setup)


@pytest.mark.skipif(HAS_GPU, reason="there is one")
def test_without_a_gpu_asking_for_one_says_so(cli, demo_run, clips):
    for command in (
        ("decode", demo_run, clips[0][0], "--device", "cuda"),
        ("check", SPEC, "--set", "decoder=cuda-viterbi"),
    ):
        code, *printed = cli(*command)
        assert code and "needs an NVIDIA GPU" in " ".join("".join(printed).split())


COMPILING = """
from types import SimpleNamespace
import numpy as np
from numba import cuda
from numba.cuda.typing.typeof import typeof
from gpu_stand_ins import StandIn
from senone_cuda_viterbi import gpu, kernel
import test_cuda_viterbi as tests

class Compiler(StandIn):
    def run(self, job, blocks):
        print(cuda.compile_ptx(kernel.search_queue, (typeof(job),), cc=(9, 0))[0])
        raise SystemExit

gpu.open_gpu = Compiler
cuda.dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(9, 0))
tests.search_all([tests.two_words()], [np.zeros((3, 2), np.float32)])
"""


@pytest.mark.skipif(HAS_GPU, reason="the other tests compile it")
def test_nvidias_compiler_takes_the_kernel():
    if not any(distributions(name="nvidia-nvvm")):
        pytest.skip("the extra cuda is not installed")
    given = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "NUMBA_ENABLE_CUDASIM": "0"}
    done = subprocess.run(
        [sys.executable, "-c", COMPILING], env=given, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "min.s64" in done.stdout and "bar.sync" in done.stdout
    assert "ld.global.u8" not in done.stdout and "ld.local" not in done.stdout
