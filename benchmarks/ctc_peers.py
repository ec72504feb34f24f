"""The other CTC decoders, in an environment of their own, as pyctcdecode needs NumPy 1.

usage: PYTHON ctc_peers.py SETUP.json   (needs pyctcdecode, flashlight-text, kenlm, kaldi-decoder)

Each line of stdin names a peer, a file of scores and settings; it answers with texts and seconds.
"""

import json
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np

SETUP = json.loads(Path(sys.argv[1]).read_text())
TOKENS, WORDS, BLANK = SETUP["tokens"], SETUP["words"], SETUP["blank"]
SEPARATOR = TOKENS.index("|")


@cache
def pyctcdecode_model():
    import pyctcdecode

    return pyctcdecode.build_ctcdecoder(TOKENS, SETUP["lm"], WORDS)


def pyctcdecode(weight, bonus, unknown, width, beam, least):
    model = pyctcdecode_model()
    model.reset_params(alpha=weight, beta=float(bonus), unk_score_offset=float(unknown))
    return lambda scores: model.decode(scores, width, -beam, token_min_logp=-least)


@cache
def flashlight_model():
    from flashlight.lib.text import decoder, dictionary
    from flashlight.lib.text.decoder.kenlm import KenLM

    lm = KenLM(SETUP["lm"], dictionary.Dictionary([*WORDS, "<unk>"]))
    tree, empty = decoder.Trie(len(TOKENS), SEPARATOR), lm.start(True)
    for number, word in enumerate(WORDS):
        tree.insert(
            [TOKENS.index(letter) for letter in word + "|"], number, lm.score(empty, number)[1]
        )
    tree.smear(decoder.SmearingMode.MAX)
    return decoder, tree, lm


def flashlight(weight, bonus, width, beam, tokens):
    library, tree, lm = flashlight_model()
    options = library.LexiconDecoderOptions(
        width, tokens, beam, weight, bonus, -np.inf, 0, False, library.CriterionType.CTC
    )
    search = library.LexiconDecoder(options, tree, lm, SEPARATOR, BLANK, len(WORDS), [], False)

    def decode(scores):
        numbers = search.decode(scores.ctypes.data, *scores.shape)[0].words
        return " ".join(WORDS[number] for number in numbers if number >= 0)

    return decode


@cache
def kaldi_graph():
    import kaldifst

    folder = Path(SETUP["graph"])
    words = [line.split()[0] for line in (folder / "words.txt").read_text().splitlines()]
    return kaldifst.StdConstFst.read(str(folder / "graph.fst")), words


def kaldi_decoder(weight, beam, width):
    import kaldi_decoder as library
    import kaldifst

    graph, words = kaldi_graph()
    search = library.FasterDecoder(
        graph, library.FasterDecoderOptions(beam=beam, max_active=width, min_active=0)
    )
    # The graph has a separator before each word.
    opening = np.full((1, len(TOKENS)), -99, np.float32)
    opening[0, SEPARATOR] = 0

    def decode(scores):
        closed = np.concatenate([opening, scores]) / np.float32(weight)
        search.decode(library.DecodableCtc(closed))
        numbers = kaldifst.get_linear_symbol_sequence(search.get_best_path()[1])[2]
        return " ".join(words[number] for number in numbers)

    return decode


@cache
def matrices(path):
    return [*np.load(path).values()]


for line in sys.stdin:
    name, path, settings = json.loads(line)
    decoder, inputs = globals()[name](**settings), matrices(path)
    started = time.thread_time()
    texts = [*map(decoder, inputs)]
    print(json.dumps([texts, time.thread_time() - started]), flush=True)
