import json
import random
import re
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from senone.errors import SenoneError
from senone.language.text import Normalizer, TextOptions
from senone.scoring import (
    Counts,
    Reference,
    batches,
    bootstrap,
    count_errors,
    edits,
    read_transcripts,
    score,
)


def plain_alignment(reference, hypothesis):
    """The whole table of costs and edits. `min` keeps the first of equals."""
    best = {(0, 0): (0, "")}
    for i in range(len(reference) + 1):
        for j in range(len(hypothesis) + 1):
            same = i and j and reference[i - 1] == hypothesis[j - 1]
            diagonal = (0, "C") if same else (4, "S")
            steps = [((i - 1, j - 1), *diagonal), ((i, j - 1), 3, "I"), ((i - 1, j), 3, "D")]
            ways = [(best[at][0] + cost, best[at][1] + e) for at, cost, e in steps if at in best]
            best[i, j] = min(ways, key=lambda way: way[0], default=(0, ""))
    return best[len(reference), len(hypothesis)][1]


def scored(*rows, normalizer=None):
    references = [Reference(str(n), text, *speaker) for n, (text, _, *speaker) in enumerate(rows)]
    hypotheses = {str(n): row[1] for n, row in enumerate(rows)}
    return score(references, hypotheses, normalizer or Normalizer())


@pytest.mark.parametrize(
    ("reference", "hypothesis", "counts"),
    [
        ("", "", Counts()),
        ("abc", "abc", Counts(3, 0, 0, 0)),
        ("abc", "", Counts(0, 0, 3, 0)),
        ("", "ab", Counts(0, 0, 0, 2)),
        ("ab", "bc", Counts(1, 0, 1, 1)),
        ("abc", "cde", Counts(0, 3, 0, 0)),
        # Five substitutions would be fewer edits, but they cost more.
        ("abcde", "defgh", Counts(2, 0, 3, 3)),
    ],
)
def test_errors_are_counted_at_sclites_costs(reference, hypothesis, counts):
    assert count_errors(list(reference), list(hypothesis)) == counts


def test_alignments_agree_with_sclite(tmp_path):
    command = ["sclite"] if shutil.which("sclite") else ["sctk", "sclite"]
    if not shutil.which(command[0]):
        pytest.skip("sclite is not installed")
    rng = random.Random(0)
    shapes = [("ab", 8), ("abc", 12), ("abcdefgh", 30)] * 1000 + [("abcdefgh", 1200)] * 3
    pairs = [[rng.choices(words, k=rng.randint(0, most)) for _ in "rh"] for words, most in shapes]
    for side, name in enumerate("rh"):
        lines = (f"{' '.join(pair[side])} (s_{n})\n" for n, pair in enumerate(pairs))
        (tmp_path / name).write_text("".join(lines))
    options = ["-r", "r", "trn", "-h", "h", "trn", "-i", "spu_id", "-o", "sgml", "stdout"]
    report = subprocess.check_output(command + options, cwd=tmp_path, text=True)
    paths = re.findall(r"<PATH [^>]*>(.*?)</PATH>", report, re.DOTALL)
    expected = ["".join(re.findall("[CSDI]", path)) for path in paths]
    assert [edits.align(*pair) for pair in pairs] == expected
    assert batches.align_all(*zip(*pairs, strict=True)) == expected


@given(st.text("abcd", max_size=20), st.text("abcd", max_size=20), st.sampled_from([1, 3, 512]))
def test_alignment_agrees_with_the_plain_version_in_blocks_of_any_size(said, heard, rows):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(edits, "BITS_HELD", 0)
        patch.setattr(edits, "FEWEST_ROWS_HELD", rows)
        assert edits.align(said, heard) == plain_alignment(said, heard)


@given(st.lists(st.tuples(st.text("abc", max_size=14), st.text("abc", max_size=14)), max_size=30))
def test_pairs_aligned_together_get_what_each_does_alone(pairs):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "LONGEST", 12)
        patch.setattr(batches, "MOST_CELLS", 600)
        together = batches.align_all([said for said, _ in pairs], [heard for _, heard in pairs])
    assert together == [edits.align(*pair) for pair in pairs]


def test_the_worst_utterances_come_first_and_right_ones_are_left_out():
    result = scored(("a b", "a"), ("a", "a"), ("a b", "c"), ("b", "c"))
    assert result.worst(9) == [result.utterances[number] for number in (2, 0, 3)]


def test_both_ways_to_draw_the_bootstrap_agree(monkeypatch):
    errors, lengths = np.arange(400) % 3, 5 + np.arange(400) % 4
    by_kind = bootstrap.interval(errors, lengths)
    monkeypatch.setattr(bootstrap, "DRAWS_PER_COUNT", 1000)
    assert bootstrap.interval(errors, lengths) == pytest.approx(by_kind, abs=0.002)


def test_a_long_transcript_is_aligned():
    reference = [str(n) for n in range(5000)]
    hypothesis = ["um", *(w if int(w) % 10 else "x" for w in reference if int(w) % 100 != 55)]
    assert count_errors(reference, hypothesis) == Counts(4450, 500, 50, 1)


def test_case_punctuation_and_tags_are_not_scored():
    result = scored(("Don’t [noise] stop, now!", "DON'T <unk> SHOP", "ann"), ("", "oh", "bo"))
    assert result.words == Counts(1, 1, 1, 1)
    assert result.characters == Counts(9, 1, 4, 2)
    assert result.speakers == {"ann": Counts(1, 1, 1, 0), "bo": Counts(0, 0, 0, 1)}
    assert result.utterances[0].pairs == [("don't", "don't"), ("stop", None), ("now", "shop")]
    assert result.utterances[1].pairs == [(None, "oh")]


def test_spaces_do_not_count_in_a_script_without_them():
    result = scored(("今天很好。", "今天 不 好"), normalizer=Normalizer(TextOptions(spaces=False)))
    assert result.words == result.characters == Counts(3, 1, 0, 0)


def test_missing_hypotheses_are_deletions_and_extra_ones_are_named():
    references = [Reference("a", "one two", "ann"), Reference("b", "six", "ann")]
    result = score(references, {"a": "one two", "c": "ten"}, Normalizer())
    summary = json.loads(json.dumps(result.summary()))
    assert (summary["missing"], summary["extra"]) == (["b"], ["c"])
    assert (summary["words"], summary["deletions"], summary["insertions"]) == (3, 1, 0)
    assert summary["wer"] == summary["speakers"]["ann"]["wer"] == pytest.approx(100 / 3, abs=1e-3)
    assert summary["cer"] == 30


def test_empty_references_do_not_divide_by_zero():
    assert scored().summary()["wer_interval"] == [0, 0]
    assert scored(("", "")).words.rate == 0
    assert scored(("", "oh")).word_interval == (1, 1)


def test_interval_matches_the_binomial_for_independent_words():
    rows = [("a", "b")] * 200 + [("a", "a")] * 800
    margin = 1.96 * np.sqrt(0.2 * 0.8 / 1000)
    result = scored(*rows)
    assert result.word_interval == pytest.approx((0.2 - margin, 0.2 + margin), abs=0.003)
    assert scored(*reversed(rows)).word_interval == result.word_interval


@pytest.mark.parametrize(
    ("speakers", "resampled", "width"), [(10, "speakers", 0.6), (2, "utterances", 0.062)]
)
def test_speakers_are_resampled_when_there_are_enough(speakers, resampled, width):
    result = scored(*(("a", "ab"[n % 2], f"s{n % speakers}") for n in range(1000)))
    assert result.resampled == resampled
    assert np.ptp(result.word_interval) == pytest.approx(width, rel=0.1)


@pytest.fixture
def read(tmp_path):
    def read(text):
        path = tmp_path / "transcripts"
        path.write_bytes(text.encode())
        return read_transcripts(path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "007 yes (I think)\nb\nc no\n",
        "\ufeff007\tyes (I think) \r\n\r\nb\t\r\nc\tno",
        "ID\tText\n007\tyes (I think)\nb\nc\tno\n",
        'Results,\nid,text\n"007","yes (I think)"\nb,\nc,no\n,\n',
        "007;yes (I think)\nb;\nc;no\n",
        '"007"\t"yes (I think)"\n"b"\t""\n"c"\t"no"\n',
        "text\tnotes\tid\nyes (I think)\tquiet\t007\n\t\tb\nno\t\tc\n",
        "yes (I think) (007)\n(b)\nno\t(c -4012)\n",
        '{"id": "007", "text": "yes (I think)"}\n{"id": "b", "text": ""}\n{"text":"no","id":"c"}',
    ],
)
def test_every_format_gives_the_same_transcripts(read, text):
    assert read(text) == [
        Reference("007", "yes (I think)"),
        Reference("b", ""),
        Reference("c", "no"),
    ]


@pytest.mark.parametrize("header", ["", "id,sentence\n"])
@pytest.mark.parametrize("separator", ",\t")
def test_a_line_break_within_a_quoted_cell_is_a_space(read, header, separator):
    found = read(f'{header}a,"yes\nplease"\nb,"no\nc,oh"\n'.replace(",", separator))
    assert [(one.id, one.text) for one in found] == [
        ("a", "yes please"),
        ("b", '"no'),
        ("c", 'oh"'),
    ]


def test_accents_in_ids_and_speakers_have_one_form(read):
    assert read("id,speaker,text\ncafe\u0301,Jose\u0301,a") == [Reference("café", "a", "José")]


def test_ids_before_a_tab_may_hold_spaces(read):
    assert read("my call\t\ncall (2)\t\n") == [Reference("my call", ""), Reference("call (2)", "")]


def test_json_gives_speakers_and_numeric_ids(read):
    assert read('{"id": 7, "text": "a", "speaker": 0}') == [Reference("7", "a", "0")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a yes\nb no\n\na maybe\n", ':4  The id "a" is also on line 1'),
        ('{"id": "a", "text": ""}\n{"id": "b", "te', ":2  Each line must be one JSON object"),
        ('{"id": "a"}', ':1  Each line must be a JSON object with an "id" and a "text"'),
        ("yes (a)\nno (b)\nmaybe\n", ":3  This line does not end with its id"),
        ("a\ta.wav\tyes\n", ":1  With more than two columns, a header"),
        ("a\tyes\n\tno\n", ":2  This line has no id"),
    ],
)
def test_a_bad_line_is_named(read, text, message):
    with pytest.raises(SenoneError, match=message):
        read(text)
