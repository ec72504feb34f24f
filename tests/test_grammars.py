"""Grammars against regular expressions, and then on speech."""

import itertools
import json
import math
import random
import re

import numpy as np
import pytest

import senone
from senone import ScoreDecoder, SenoneError
from senone.grammar import Grammar
from senone.language.intents import IntentClassifier
from senone.language.text import Normalizer
from test_score_decoder import LETTERS, spiky

HOME = """#JSGF V1.0 UTF-8 en;
grammar com.example.home;
/* Either order
   will do. */
public <switch> = turn (<state> {state} <thing> | <thing> <state> {state});
public <timer> = set a timer for <com.example.home.number> {minutes} minutes;  // Qualified.
<thing> = the (bedroom | kitchen | garage) {room} (light | fan | heater) {device};
<state> = on | off;
<number> = two {=2} | three {=3} | four {=4} | five {=5} | six {=6} | seven {=7} | eight {=8}
    | nine {=9} | ten {=10};
"""


def grammar(text, name="g.jsgf"):
    return Grammar(text, name, Normalizer())


def graph_of(own):
    return own.graph({word: number for number, word in enumerate(own.words)})


def cost(own, words, graph=None):
    """By its graph, which has to be deterministic."""
    numbers = {word: number for number, word in enumerate(own.words)}
    graph, state, total = graph or graph_of(own), 0, 0
    for word in words:
        arcs = graph.arcs[graph.bounds[2 * state] : graph.bounds[2 * state + 2]]
        assert (np.diff(arcs["input"]) > 0).all()
        if not len(arcs := arcs[arcs["input"] == numbers.get(word)]):
            return math.inf
        state, total = arcs["target"][0], total + arcs["cost"][0]
    return total + graph.final[state]


def random_expansion(chance, depth):
    """As JSGF, and as a regular expression."""
    if not depth:
        return (word := chance.choice("abc")), word
    (left, first), (right, second) = (random_expansion(chance, depth - 1) for _ in "lr")
    return chance.choice(
        [
            (f"{left} {right}", first + second),
            (f"({left} | {right})", f"(?:{first}|{second})"),
            (f"(/3/ {left} | /1/ {right})", f"(?:{first}|{second})"),
            (f"[{left}] {right}", f"(?:{first})?{second}"),
            (f"({left})* {right} {{tag}}", f"(?:{first})*{second}"),
            (f"([{left}])+", f"(?:{first})*"),
        ]
    )


@pytest.mark.parametrize("seed", range(12))
def test_it_allows_what_the_same_regular_expression_does(seed):
    text, pattern = random_expansion(random.Random(seed), 3)
    own = grammar(f"public <r> = {text};")
    graph = graph_of(own)
    for words in (words for n in range(1, 6) for words in itertools.product("abc", repeat=n)):
        expected = bool(re.fullmatch(pattern, "".join(words)))
        assert bool(own.interpret(words)) == (cost(own, words, graph) < math.inf) == expected


def test_weights_are_shares_of_their_sum():
    own = grammar("public <r> = /3/ a [b] | /1.0f/ c | /0/ d;")
    chances = [math.exp(-cost(own, words)) for words in ("a", "ab", "c", "d")]
    assert chances == pytest.approx([3 / 8, 3 / 8, 1 / 4, 0])


def test_a_rule_may_end_in_itself():
    own = grammar("public <r> = go <list> now; <list> = a | b <more>; <more> = and <list>;")
    assert own.interpret(["go", "b", "and", "b", "and", "a", "now"]) and not own.interpret(
        ["go", "b", "now"]
    )


@pytest.mark.parametrize(
    ("text", "said", "meaning"),
    [
        (HOME, "set a timer for ten minutes", ("timer", {"minutes": "10"})),
        (
            HOME,
            "turn the garage fan on",
            ("switch", {"room": "garage", "device": "fan", "state": "on"}),
        ),
        (
            "public <r> = (yes | yeah) {intent=agree; sure='very'};",
            "yeah",
            ("agree", {"sure": "very"}),
        ),
        (
            'public <r> = (one {n})+ "New York" {city} [x] {extra};',
            "one one new york",
            ("r", {"n": "one one", "city": "new york"}),
        ),
        ("public <r> = <NULL> a | <VOID> b;", "a", ("r", {})),
    ],
)
def test_tags_give_an_intent_and_slots(text, said, meaning):
    assert grammar(text).interpret(said.split()) == meaning


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.txt", "Call home!\tcall\n\n# A comment\nstop\thalt\n"),
        ("g.csv", "Commands, 2nd draft\n\nIntent;PHRASE\n;\ncall;call home\nhalt;stop\n"),
        ("g.csv", 'phrase,weight,intent\n"call, home",2,call\nstop,2,halt\n'),
        ("g.csv", "command,phrase\ncall,call home\nhalt,stop\n"),
        ("g.txt", "call home\tname\nstop\thalt\n"),
        ("g.tsv", "call home\t1\tcall\t\nstop\t1\thalt\t\n"),
    ],
)
def test_a_list_reads_alike_however_it_was_saved(name, text, tmp_path):
    (tmp_path / name).write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    own = Grammar.read(tmp_path / name, Normalizer())
    assert own.words == ["call", "home", "stop"] and own.interpret(["stop"]) == ("halt", {})
    assert cost(own, ["call", "home"]) == pytest.approx(math.log(2))


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("public <a> = yes\npublic <b> = no;", 1, '";" is missing'),
        ("\npublic <a> = (yes |\n no;", 2, 'has no ")"'),
        ("public <a> = yes;\n<b> = <nmber>;\n<number> = one;", 2, 'Did you mean "number"'),
        ("public <a> = yes;\n<a> = no;", 2, "defined already, on line 1"),
        ("<a> = yes;", 1, "No rule is public"),
        ("public <a> = yes | | no;", 1, "Expected a word"),
        ("public <a> =\n/2/ yes | no;", 2, "to each of these"),
        ("public <a> = /much/ yes;", 1, "is no weight"),
        ("public <a> = yes {tag;", 1, "never closed"),
        ("/* open\npublic <a> = yes;", 1, "never closed"),
        ("public <a> = b |\n<a> c;", 2, "only as its last item"),
        ("import <other.*>;\npublic <a> = b;", 1, "Imports are not read"),
        ("public <a> = rock\n& roll;", 2, "no word to say"),
        ("public <a> = " + "(" * 5000 + "a" + ")" * 5000 + ";", 1, "nested 100 deep"),
        (
            "".join(f"public <r{n}> = a <r{n + 1}> b;" for n in range(500)) + "<r500> = a;",
            1,
            "100 deep",
        ),
        ("public <a> = <VOID>;", None, "allows no sentence"),
        ("<?xml version='1.0'?>", 1, "SRGS"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_grammar_is_an_error_with_its_line(text, line, message):
    with pytest.raises(SenoneError, match=re.escape(message)) as caught:
        cost(grammar(text), [])
    assert caught.value.problems[0].place.line == line


@pytest.mark.parametrize(
    "line",
    ["call home,call", "yes; no", "yes | no", "stop\t1,200", "a" * 200_000],
    ids=lambda x: x[:9],
)
def test_an_unclear_line_of_a_list_is_named(line):
    with pytest.raises(SenoneError, match=r"g\.txt:2 "):
        graph_of(grammar(f"stop, please\n{line}", "g.txt"))


def test_a_point_may_part_thousands_only_where_semicolons_part_the_cells():
    assert grammar("phrase,weight\nstop,1.200", "g.csv").words == ["stop"]
    with pytest.raises(SenoneError, match=r"g\.csv:2 .* thousands or decimals"):
        graph_of(grammar("phrase;weight\nstop;1.200", "g.csv"))


def test_rules_that_multiply_are_refused_before_they_are_written_out():
    text = "".join(f"<r{n}> = <r{n + 1}> <r{n + 1}>;" for n in range(60))
    with pytest.raises(SenoneError, match="too large"):
        cost(grammar(f"public {text} <r60> = a;"), [])


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    (path := tmp_path_factory.mktemp("grammar") / "home.jsgf").write_text(HOME)
    return path


def test_speech_inside_is_understood_and_the_rest_is_rejected(demo_run, spoken, home):
    own, sides = senone.Recognizer.load(demo_run, grammar=home), {True: [], False: []}
    for (utterance, _), found in zip(spoken, own.transcribe_all(u for u, _ in spoken), strict=True):
        meaning = own.language.grammar.interpret(utterance.text.split())
        expected = (utterance.text, True, *meaning) if meaning else ("", False, None, {})
        sides[bool(meaning)].append(
            (found.text, found.accepted, found.intent, found.slots) == expected
        )
    assert all(len(side) > 10 and np.mean(side) > 0.9 for side in sides.values())
    bursts = np.random.default_rng(0).normal(size=32_000) * (np.arange(32_000) % 9000 > 5000) / 10
    for samples in (bursts, np.zeros(16_000), np.zeros(0)):
        found = own.transcribe(samples, 16_000)
        assert (found.text, found.accepted, found.confidence) == ("", False, 0)


def test_a_word_that_cannot_be_said_is_named_until_a_lexicon_adds_it(
    cli, demo_run, clips, tmp_path
):
    (path := tmp_path / "list.txt").write_text("what time is it\nopen the doorway\n")
    code, _, err = cli("decode", demo_run, clips[0][0], "--grammar", path)
    assert code == 1 and 'list.txt:2  The model cannot say "doorway"' in err
    (lexicon := tmp_path / "more.txt").write_text("doorway d uː m\n")
    code, out, err = cli("decode", demo_run, clips[0][0], "--grammar", path, "--lexicon", lexicon)
    assert (code, out.split("\t")[1]) == (0, "\n") and "Accepted 0 of 1" in err


def test_a_run_keeps_its_grammar_and_learns_intents_for_free_speech(
    cli, small_spec, clips, tmp_path
):
    (tmp_path / "home.jsgf").write_text(HOME)
    spec = small_spec()
    rows = (
        f"{path}\t{speaker}\t{text}\t{text.split()[0].title()}" for path, speaker, text in clips
    )
    (tmp_path / "train.tsv").write_text("\n".join(["audio\tspeaker\ttext\tIntent", *rows]))
    run = senone.train(spec, tmp_path / "run", [f"language.grammar={tmp_path / 'home.jsgf'}"]).run
    (tmp_path / "home.jsgf").unlink()
    (tmp_path / "text.txt").write_text("\n".join(text for *_, text in clips))
    assert cli("lm", "estimate", tmp_path / "text.txt", "-o", tmp_path / "lm.arpa")[0] == 0
    paths = [next(p for p, _, text in clips if text.startswith(verb)) for verb in ("turn", "open")]
    for given, intents in (
        ([], ["switch", None]),
        (["--lm", tmp_path / "lm.arpa"], ["Turn", "Open"]),
    ):
        out = cli("decode", run, *paths, "-f", "jsonl", *given)[1]
        assert [json.loads(line).get("intent") for line in out.splitlines()] == intents


def test_intents_survive_new_words_and_wrong_endings():
    texts = {
        "Pay": ["pay my bill", "i want to make a payment"],
        "help": ["i need help", "get me an agent"],
    }
    pairs = [(text.split(), name) for name, own in texts.items() for text in own]
    model = IntentClassifier.fit(*zip(*pairs, (["paying"], "pay"), strict=True))
    model = IntentClassifier.from_state(model.state())
    heard = ("about the payments", "agents please", "xyz")
    assert [model.classify(text.split()) for text in heard] == ["Pay", "help", None]


def test_outside_ctc_scores_take_a_grammar(tmp_path):
    (path := tmp_path / "g.jsgf").write_text("public <r> = cab (ab | abc) {second};")
    said = ("_c_a_b|_a_b_c|_", "_c_a_b|_a_b|_b_a_c_c_a_b_", "___")
    found = ScoreDecoder.for_ctc(LETTERS, grammar=path).decode([spiky(x, LETTERS) for x in said])
    assert [(one.accepted, one.slots) for one in found] == [
        (True, {"second": "abc"}),
        (False, {}),
        (False, {}),
    ]
