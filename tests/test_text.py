import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from senone.language.text import NOISE_TAG, Normalizer, TextOptions


def normalizer(**options):
    return Normalizer(TextOptions(**options))


def fitted(*texts):
    return Normalizer.fit(TextOptions(), texts)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("“Don’t,” she said—twice…", "don't she said twice"),
        ("'Tis the boys' well-known ‘rock’n’roll’", "tis the boys well known rock'n'roll"),
        ("don`t don´t don＇t", "don't don't don't"),
        ("¿CAFE\u0301?\u00a0¡Sí!", "café sí"),
        ("ﬁne ＡＢＣ１ soft\u00adly \u200fa\u200bb", "fine abc1 softly a b"),
        ("İstanbul'da ılık", "istanbul'da ılık"),
        ("ΟΔΟΣ.ΣΟΦΟΣ", "οδος σοφος"),
        ("Straße", "straße"),
        ("नमस्ते, दुनिया।", "नमस्ते दुनिया"),
        ("می\u200cخواهم\u200c؟ كتـــاب", "می\u200cخواهم كتاب"),
        ("ʻŌlelo Hawaiʻi kʷa น้ำ", "ʻōlelo hawaiʻi kʷa น้ำ"),
        ("good ❤️ \u0301 col·legi", "good col·legi"),
        (" ... ", ""),
    ],
)
def test_words_survive_and_punctuation_goes(written, expected):
    assert normalizer().tokens(written) == expected.split()


def test_tags_become_noise_and_sentence_marks_vanish():
    text = "<s> a[noise]b [two words] <UNK> ++UM++ {laugh} <sil> c < d > e </s>"
    assert normalizer().tokens(text) == ["a", NOISE_TAG, "b", *[NOISE_TAG] * 4, "c", "d", "e"]
    assert normalizer(case="upper").words(text) == list("ABCDE")


@pytest.mark.parametrize(
    ("texts", "case"),
    [
        (["<s> YES [noise] </s>", "STRAßE 7"], "upper"),
        (["YES", "No"], "lower"),
        (["नमस्ते"], "lower"),
        ([], "lower"),
    ],
)
def test_case_is_upper_only_for_transcripts_in_capitals(texts, case):
    assert fitted(*texts).options.case == case


def test_sharp_s_survives_upper_case():
    assert normalizer(case="upper").tokens("straße STRAẞE") == ["STRAßE", "STRAßE"]


@pytest.mark.parametrize(
    ("text", "spaces"),
    [
        ("今天天气很好，我们去公园。", False),
        ("请打开 WiFi 设置", False),
        ("วันนี้อากาศดีมาก เราไปสวนกันเถอะ", False),
        ("今天 天气 很 好", True),
        ("วัน นี้ อากาศ ดี มาก", True),
        ("오늘 날씨가 좋다", True),
        ("the word 茶 means tea", True),
        ("yes", True),
    ],
)
def test_transcripts_decide_whether_there_are_spaces(text, spaces):
    assert fitted(text).options.spaces is spaces


def test_without_spaces_characters_are_tokens_but_latin_words_stay_whole():
    unspaced = normalizer(spaces=False)
    tokens = unspaced.tokens("我用 iPhone 15，很好。กินน้ำ")
    assert tokens == ["我", "用", "iphone", "15", "很", "好", "กิ", "น", "น้", "ำ"]
    assert unspaced.join(tokens) == "我用iphone 15很好กินน้ำ"


def test_kept_punctuation_is_a_letter():
    keeping = normalizer(keep="'!-")
    assert keeping.tokens("’a!xo, ma-ta’.") == ["'a!xo", "ma-ta'"]
    assert keeping.graphemes("'a-b") == ("'", "a", "-", "b")
    assert normalizer(keep="’").tokens("'a ’b") == ["’a", "’b"]


def test_replacements_are_literal_whole_words_in_any_case():
    replace = {"7": "siete", "%": "percent", "Dr.": "doctor", "new york": "NYC", "s": "ess"}
    replacing = normalizer(replace=replace | {"xxx": "<unk>", "कम": "x"})
    assert replacing.tokens("<s> 7% 77 DR. Dry New  York it's S xxx कमी कम") == [
        "siete", "percent", "77", "doctor", "dry", "nyc", "it's", "ess", NOISE_TAG, "कमी", "x",
    ]  # fmt: skip
    assert normalizer(replace={"7": "七"}, spaces=False).tokens("有7个77") == [
        "有",
        "七",
        "个",
        "77",
    ]


def test_removed_counts_what_is_dropped():
    texts = ["Don’t, 'no', [noise] 5% $3", "a-b"]
    removed = normalizer(replace={"%": "percent"}).removed(texts)
    assert removed == {",": 2, "'": 2, "$": 1, "-": 1}


@pytest.mark.parametrize(
    ("word", "units"),
    [
        ("don't", "dont"),
        ("café", "café"),
        ("किताब", "किताब"),
        ("می\u200cرو", "میرو"),
        ("한글", unicodedata.normalize("NFD", "한글")),
    ],
)
def test_graphemes_spell_a_word(word, units):
    assert normalizer().graphemes(word) == tuple(units)


def test_settled_options_survive_json():
    options = fitted("ABC").options
    assert TextOptions.model_validate_json(options.model_dump_json()) == options


@settings(max_examples=500)
@given(
    st.text() | st.text("aIİıßẞΣσς'’-. \u0301\u0307\u200c\u00adकि한中ﬁﷺ１<>[]+"),
    st.sampled_from(["lower", "upper", "keep"]),
    st.booleans(),
)
def test_normalising_twice_changes_nothing(text, case, spaces):
    subject = normalizer(case=case, spaces=spaces)
    tokens = subject.tokens(text)
    assert subject.tokens(subject.join(tokens)) == tokens
    assert all(subject.graphemes(token) for token in tokens)
