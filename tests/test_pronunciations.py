import itertools
from collections import Counter

import numpy as np
import pytest

import senone
from senone.interfaces import Alignment
from senone.language.g2p import Pronouncer
from senone.language.lexicon import Pronunciation, read_lexicon
from senone.language.text import Normalizer
from senone.language.variants import count_variants, with_variants
from test_graphs import VOCABULARY
from test_training import QUICK


def said(word):
    """A spelling with a digraph, a letter of two phones, a rule of context and a silent letter."""
    for old, new in (("sh", "S"), ("x", "ks"), ("ci", "si"), ("c", "k")):
        word = word.replace(old, new)
    return tuple(word.removesuffix("e"))


def made_up_words(count):
    rng = np.random.default_rng(0)
    syllables = ["".join(pair) for pair in itertools.product(["sh", *"xcstmk"], "aeio")]
    return [
        *dict.fromkeys("".join(rng.choice(syllables, rng.integers(2, 5))) for _ in range(count))
    ]


def test_it_learns_the_rules_of_a_regular_spelling():
    words = made_up_words(1500)
    pronouncer = Pronouncer.fit({word: [Pronunciation(said(word))] for word in words[200:]})
    assert np.mean([pronouncer.pronounce(word) == said(word) for word in words[:200]]) > 0.97
    assert pronouncer.lexicon(["123", "maß"]) == {}


def test_most_held_out_english_words_are_right(shared_data):
    lexicon = read_lexicon(shared_data / "text/lexicon.txt", Normalizer())
    held_out = {word: lexicon.pop(word) for word in [*lexicon][::100]}
    pronouncer = Pronouncer.fit(lexicon)
    right = [
        pronouncer.pronounce(word) in {w.phones for w in ways} for word, ways in held_out.items()
    ]
    assert np.mean(right) > 0.65


def test_the_command_prints_lines_for_the_lexicon(cli, tmp_path):
    lines = (" ".join([word.upper(), *said(word)]) for word in made_up_words(800))
    (tmp_path / "lexicon.txt").write_text("\n".join(lines))
    (tmp_path / "text.txt").write_text(f"Shacixomatame, {made_up_words(1)[0]} 42!")
    code, out, err = cli("g2p", tmp_path / "lexicon.txt", tmp_path / "text.txt")
    assert (code, out) == (0, "SHACIXOMATAME S a s i k s o m a t a m\n") and '"42"' in err


def test_training_guesses_the_words_that_its_lexicon_lacks(small_spec, clips, tmp_path):
    words = {word for *_, text in clips for word in text.split()}
    lines = (" ".join([word, *word]) for word in sorted(words - {"kitchen"}))
    (tmp_path / "lexicon.txt").write_text("\n".join([*lines, "kick k i c k"]))
    spec = small_spec(spec=f"language: {{lexicon: lexicon.txt, g2p: true}}\nmodel: {QUICK}")
    run = senone.train(spec, tmp_path / "run").run
    assert "said k i t c h e n" in (run / "run.json").read_text()
    path, _, text = next(row for row in clips if "kitchen" in row[2])
    assert senone.Recognizer.load(run).transcribe(path).text == text


def test_probabilities_follow_how_often_each_way_was_heard():
    words, cab = VOCABULARY.encode(["a", "[noise]", "cab"]), VOCABULARY.index["cab"]
    long, short = range(*VOCABULARY.first_pronunciation[cab : cab + 2])

    def heard(way):
        first = (VOCABULARY.shortest_phones(words[:2]), VOCABULARY.pause_phones)
        phones = np.concatenate([*first, VOCABULARY.phones_of(way)])
        return words, Alignment(phones, np.ones((len(phones), 3)))

    counts = count_variants(VOCABULARY, map(heard, [short] * 7 + [long]))
    assert counts == {"cab": Counter({"c b": 7, "c a b": 1})}
    costs = with_variants(VOCABULARY, counts).costs
    assert np.exp(-costs[[long, short]]) == pytest.approx([(1 + 1) / (7 + 0.5), 1])


@pytest.mark.parametrize("vocabulary", ["open", "closed"])
def test_a_gmm_on_letters_spells_a_word_that_its_lm_lacks(vocabulary, small_spec, clips, tmp_path):
    words = {word for *_, text in clips for word in text.split()} - {"kitchen"}
    unigrams = "".join(f"-1.5 {word}\n" for word in ("<s>", "</s>", *sorted(words)))
    (tmp_path / "lm").write_text(
        f"\\data\\\nngram 1={len(words) + 2}\n\\1-grams:\n{unigrams}\\end\\\n"
    )
    model = "{use: gmm, transform: deltas, adapt: none}"
    spec = small_spec(spec=f"language: {{lm: lm, vocabulary: {vocabulary}}}\nmodel: {model}")
    recognizer = senone.Recognizer.load(senone.train(spec, tmp_path / "run").run)
    heard = [recognizer.transcribe(path).text for path, _, text in clips if "kitchen" in text]
    share = np.mean(["kitchen" in text.split() for text in heard])
    assert share > 0.5 if vocabulary == "open" else share == 0
    if vocabulary == "open":
        path, _, text = next(
            row
            for row in clips
            if recognizer.transcribe(row[0]).text == row[2] and "kitchen" in row[2]
        )
        ways = (
            recognizer.transcribe(path),
            recognizer.transcribe(path, nbest=1),
            recognizer.align(path, text),
        )
        times = [[(word.start, word.end) for word in way.words] for way in ways]
        np.testing.assert_allclose(times[:2], [times[2]] * 2, atol=0.04)
