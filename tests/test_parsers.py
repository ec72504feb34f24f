"""What is written is read back, and a damaged file gives a result or an error of our own."""

import csv
import io
import json
import math
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from senone import Hypothesis, SenoneError, Word, read_corpus
from senone.corpus.audio import duration, read_audio
from senone.grammar import Grammar
from senone.grammar.lists import parse_phrases
from senone.interfaces import Audio, Place, Utterance
from senone.language.arpa import read_arpa
from senone.language.arpa_writing import write_arpa
from senone.language.kneser_ney import estimate
from senone.language.lexicon import read_lexicon
from senone.language.text import Normalizer
from senone.plugins import installed
from senone.scoring import Reference, read_transcripts
from senone.spec import load_spec
from senone.spec.document import as_yaml, parse_document
from test_arpa import ARPA
from test_grammars import HOME
from test_layouts import ELAN, textgrid

NORMALIZER = Normalizer()
WORDS = st.text("abé語ñ", min_size=1, max_size=3)
TEXTS = st.text("ab é\"',;|<&語", max_size=8).map(lambda text: " ".join(f"a{text}".split()))
SEPARATORS = st.sampled_from(",;\t|")
SPLINTERS = [
    *"\n\r\t \0\"'\\/,;|:=-+*#&<>()[]{}.\u0301\u2028\ufeff",
    *("", "1e999", "-1e999", "nan", "-1", "0", "9" * 400, "null", "[" * 2000, "\\ud800", "a" * 300),
]
CHANGES = st.lists(
    st.tuples(
        st.integers(0, 999),
        st.sampled_from([0, 1, 1, 3, 12, 10**6]),
        st.sampled_from(SPLINTERS).map(str.encode) | st.binary(max_size=4),
    ),
    min_size=1,
    max_size=3,
)
"""Each is a place in thousandths, how many bytes go, and those that come instead."""


def sound(format, subtype=None):
    file = io.BytesIO()
    soundfile.write(file, np.sin(np.arange(1200)) / 2, 8000, subtype, format=format)
    return file.getvalue()


def corpus(path):
    return [(each.id.encode(), round(each.audio.end or 0)) for each in read_corpus(path)]


def folder(path):
    return corpus(path.parent)


def grammar(path):
    own = Grammar.read(path, NORMALIZER)
    return own.graph({word: number for number, word in enumerate(own.words)}).final


def language_model(path):
    orders = read_arpa(path, NORMALIZER).orders
    assert all(np.isfinite([each.log_probs, each.backoffs]).all() for each in orders)
    return orders


def audio(path):
    samples = read_audio(Audio(path), 8000)
    assert np.isfinite(samples).all() and math.isfinite(duration(Audio(path)))
    return samples


KALDI = {
    "wav.scp": "r a.wav\ns b.wav\n",
    "segments": "u r 0 1.5\nv s 2 -1 1\n",
    "text": "u yes\nv no\n",
    "utt2spk": "u ann\nv bob\n",
}
SPHINX = {"x.fileids": "ann/a\nb\n", "x.transcription": "<s> YES </s> (a)\nNO (b)\n"}
SPEC = """\
data: {train: [{path: a.wav, columns: {text: 2}}], test: 10%}
language: {text: {replace: {"7": seven}}}
stages:
  - {name: a, model: &m {use: gmm, states: 5}}
  - {name: b, align_with: a, model: [dnn, {use: lstm, size: 8}], loss: [ctc], init_from: ~}
decoder: {beam: 9.5}
"""
READERS = {
    "lm.arpa": (ARPA, language_model),
    "cmu.dict": (
        "A  AH0\nA(2) 0.5 EY1 # x\nIT'S  IH1 T S\n",
        lambda p: read_lexicon(p, NORMALIZER),
    ),
    "words.csv": (
        'word;prob;phones\na;1;AH\n"b";0,5;B IY\n',
        lambda p: read_lexicon(p, NORMALIZER),
    ),
    "home.jsgf": (HOME.replace("on | off", "/2/ on* | /1/ [off]+"), grammar),
    "phrases.csv": ('phrase,weight,intent\n"call, home",2.5,call\nstop,1,halt\n', grammar),
    "phrases.txt": ("call home\t2\tcall\nstop\n", grammar),
    "a.TextGrid": (textgrid({"Ann": [(0, 1.5, "yes"), (2, 3, "no")]}, long=False), folder),
    "a.eaf": (ELAN.format(top="A", child="English"), folder),
    "headed.csv": ('id,audio,start,end,text\n1,a.wav,0:01,2.5,"a, b"\n2,a,3,4,c\n', corpus),
    "bare.tsv": ("a.wav\tyes\nb.wav\tno\n", corpus),
    "rows.jsonl": ('{"id": "x", "audio": {"path": "a.wav"}, "start": 1, "duration": 2}\n', corpus),
    **{name: (text, folder) for name, text in KALDI.items()},
    **{name: (text, corpus) for name, text in SPHINX.items()},
    "heard.jsonl": ('{"id": 1, "text": "a", "speaker": "b"}\n', read_transcripts),
    "heard.csv": ('id,speaker,text\n1,ann,"a, b"\n2,bob,c\n', read_transcripts),
    "heard.trn": ("a b (1)\nc (2 -30)\n", read_transcripts),
    "spec.yaml": (SPEC, lambda path: load_spec(path, (), []).resolved()),
    "pcm.wav": (sound("WAV"), audio),
    "float.wav": (sound("WAV", "FLOAT"), audio),
    "a.sph": (sound("NIST"), audio),
    "a.aiff": (sound("AIFF"), audio),
    "a.mp3": (sound("MP3"), audio),
    "a.flac": (sound("FLAC"), audio),
}


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    """Gives a path in a folder of its own."""
    top = tmp_path_factory.mktemp("parsers")

    def path(name, kind):
        (top / kind).mkdir(exist_ok=True)
        return top / kind / name

    return path


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_is_read_or_gets_an_error_with_its_place(scratch, name):
    (content, read), path = READERS[name], scratch(name, f"damaged-{name}")
    beside = next((files for files in (KALDI, SPHINX) if name in files), {})
    for other, text in (beside | {"a.wav": ""}).items():
        path.with_name(other).write_text(text)
    whole = content if isinstance(content, bytes) else content.encode()
    path.write_bytes(whole)
    assert len(read(path))
    reach = 100 if read is audio else len(whole)  # The header.

    @settings(max_examples=25)
    @given(CHANGES)
    def damaged(changes):
        data = bytearray(whole)
        for at, gone, new in changes:
            start = at * reach // 1000
            data[start : start + (len(new) if read is audio and gone < 99 else gone)] = new
        path.write_bytes(data)
        try:
            read(path)
        except SenoneError as error:
            assert error.problems and all(problem.place for problem in error.problems)

    damaged()


def as_table(rows, separator, quoting=csv.QUOTE_MINIMAL):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(rows)
    return text.getvalue()


@given(
    st.lists(TEXTS, min_size=1, max_size=4), SEPARATORS, st.permutations(range(3)), st.booleans()
)
def test_a_table_gives_what_a_spreadsheet_wrote(scratch, texts, separator, order, quoted):
    rows = [("audio", "id", "text"), *((f"{n}.wav", f"0{n}", t) for n, t in enumerate(texts))]
    table = as_table([[row[at] for at in order] for row in rows], separator, int(quoted))
    (path := scratch("table.csv", "table")).write_bytes(table.encode("utf-8-sig"))
    assert [(u.audio.path.name, u.id, u.text) for u in read_corpus(path)] == rows[1:]
    assert read_transcripts(path) == [Reference(name, text) for _, name, text in rows[1:]]


@given(st.dictionaries(WORDS, TEXTS, min_size=1, max_size=4))
def test_kaldi_and_json_lines_give_what_was_written(scratch, texts):
    scratch("wav.scp", "kaldi").write_text("".join(f"{n} {n} x.wav\n" for n in texts), "utf-8")
    scratch("text", "kaldi").write_text("".join(f"{n} {texts[n]}\n" for n in texts), "utf-8")
    rows = (json.dumps({"id": n, "audio": f"{n} x.wav", "text": texts[n]}) for n in texts)
    (manifest := scratch("rows.jsonl", "kaldi")).write_text("\n".join(rows))
    expected = [(name, f"{name} x.wav", text) for name, text in texts.items()]
    for path in (manifest, manifest.parent):
        assert [(u.id, u.audio.path.name, u.text) for u in read_corpus(path)] == expected
    assert read_transcripts(manifest) == [Reference(*pair) for pair in texts.items()]


@pytest.mark.parametrize("format", ["textgrid", "elan"])
@settings(max_examples=20)
@given(st.lists(st.tuples(TEXTS, st.integers(1, 999)), min_size=1, max_size=4))
def test_annotations_that_decoding_wrote_are_a_corpus(scratch, format, said):
    words = [Word(text, 2 * n, 2 * n + ms / 1000) for n, (text, ms) in enumerate(said)]
    heard = Hypothesis("a", " ".join(text for text, _ in said), tuple(words), duration=9)
    (recording := scratch("a.wav", format)).touch()
    writer = installed().find("format", format).create()
    document = writer.render([(Utterance("a", Audio(recording), None, None, Place("")), heard)])
    recording.with_suffix(writer.suffix).write_text(document, "utf-8")
    found = [(u.text, u.audio.start, round(u.audio.end, 3)) for u in read_corpus(recording)]
    assert found == [(word.word, word.start, round(word.end, 3)) for word in words]


@given(
    st.dictionaries(
        WORDS, st.lists(st.sampled_from(["AH", "tʃ", "a1", "@"]), min_size=1), min_size=1
    ),
    SEPARATORS | st.just(" "),
    st.sampled_from([[], ["0.5"]]),
)
def test_a_lexicon_gives_what_was_written(scratch, entries, separator, weight):
    lines = (separator.join([word, *weight, " ".join(phones)]) for word, phones in entries.items())
    (path := scratch("words.txt", "lexicon")).write_text("\n".join(lines), "utf-8")
    found = read_lexicon(path, NORMALIZER)
    assert {word: [*way.phones] for word, (way,) in found.items()} == entries
    assert {way.probability for (way,) in found.values()} == {0.5 if weight else 1}


@settings(max_examples=20)
@given(st.lists(st.lists(WORDS, min_size=1, max_size=5), min_size=1, max_size=6), st.integers(1, 4))
def test_a_written_model_scores_sentences_alike(scratch, sentences, order):
    write_arpa(model := estimate(sentences, order), path := scratch("lm.arpa", "arpa"))
    again = read_arpa(path, NORMALIZER)
    for words in (sentences[0], sentences[-1][::-1] + sentences[0]):
        assert again.log_prob(words) == pytest.approx(model.log_prob(words), abs=1e-3)


@given(st.lists(st.tuples(TEXTS, st.integers(1, 999), WORDS), min_size=1, max_size=4))
def test_a_table_of_phrases_gives_what_was_written(rows):
    table = as_table([("phrase", "weight", "intent"), *rows], ",")
    found = parse_phrases(table.replace("\r", ""), "list.csv", ("intent",))
    assert [(one.text, one.weight, one.remark) for one in found] == rows


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers(-999, 999) | TEXTS | st.sampled_from(["no", "1e3"]),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
        max_leaves=6,
    )
)
def test_yaml_that_we_write_is_read_back(value):
    assert parse_document(as_yaml({"null": value}), Path("spec.yaml")).plain() == {"null": value}


@given(st.text("aIİßΣσ'’-. \t\u00a0\u0301\u200c\u00adकि한ﬁﷺ﬩１［］<>[]+", max_size=20))
def test_remembering_words_does_not_change_the_tokens(text):
    assert NORMALIZER.tokens(text) == NORMALIZER._tokens(text)
