import pytest

from senone.errors import SenoneError
from senone.language.lexicon import read_lexicon
from senone.language.text import Normalizer, TextOptions


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "lexicon.txt"
        path.write_bytes(text.encode())
        return read_lexicon(path, Normalizer(TextOptions(**options)))

    return read


def spoken(lexicon):
    return {word: [" ".join(one.phones) for one in known] for word, known in lexicon.items()}


@pytest.mark.parametrize(
    "text",
    [
        "a AH\na EY\nit's IH T S\n",
        "\ufeffA\tAH \r\n\r\nA\tEY\r\nIT’S\tIH T  S",
        ";;; CMUdict\nA  AH0\nA(1)  EY1\nA(2)  AH1\nIT'S  IH1 T S # a comment\n",
        "a,AH\na,EY\nit's,IH T S\n,\n",
        'Word;Pronunciation\n"a";"AH"\n"a";"EY"\n"it\'s";"IH T S"\n',
        'My words,,\n,,\nPhones,Word,Notes\nAH,a,\nEY,a,the letter\nIH T S,it\'s,"short, common"\n',
        "phones,word\nAH,a\nIH T S,it's\nIH T S,IT'S\nIH T S,It's\nIH T S,it’s\nEY,a\n",
        "a | AH\na | EY\nit's | IH T S\n",
        "a,AH,,\na,EY,,\nit's,IH,T,S\n",
        "!SIL SIL\n<sil> SIL\n<unk> SPN\n[noise] NSN\n++UM++ +UM+\na AH\na EY\nit's IH T S\n",
    ],
)
def test_every_layout_gives_the_same_lexicon(read, text):
    assert spoken(read(text)) == {"a": ["AH", "EY"], "it's": ["IH T S"]}


@pytest.mark.parametrize(
    "text",
    [
        "a 1.0 AH\na 0.25 EY\n",
        "a 1 AH\na 2.5e-1 EY\nb B IY\n",
        "a\t1.0\t0.1\t1.2\t0.9\tAH\na\t0.25\t0.3\t1.0\t1.0\tEY\n",
        "word;phones;probability\na;AH;1\na;EY;0,25\n",
        "word,phones,probability\na,AH,1E+00\na,EY,2.5E-01\n",
        "a 0.5 AH\na 0.25 EY\nA 1.0 AH\n",
    ],
)
def test_probabilities_are_read(read, text):
    known = read(text)["a"]
    assert [(one.phones, one.probability) for one in known] == [(("AH",), 1), (("EY",), 0.25)]


def test_digits_of_other_phone_sets_survive(read):
    lexicon = read("好 H AO3\n猫 M AO1\n妈 M A1\nöl 2 l\nma m a 1\n")
    assert spoken(lexicon) == {
        "好": ["H AO3"], "猫": ["M AO1"], "妈": ["M A1"], "öl": ["2 l"], "ma": ["m a 1"],
    }  # fmt: skip


def test_punctuated_entries_only_stand_in_for_missing_words(read):
    lexicon = read(
        "!EXCLAMATION-POINT  EH2 K S\n\"QUOTE  K W OW1 T\n'CAUSE  K AH0 Z\nCAUSE  K AA1 Z\n"
        "IN  IH0 N\nIN.  IH1 N CH\n'TIS  T IH1 Z\n"
    )
    assert spoken(lexicon) == {
        "cause": ["K AA Z"], "in": ["IH N"], "quote": ["K W OW T"], "tis": ["T IH Z"],
    }  # fmt: skip


def test_a_phrase_is_not_read_as_a_word_with_more_phones(read):
    assert spoken(read("new\tn u\nnew york\tn u j o k\n")) == {"new": ["n u"]}


def test_pronunciations_know_their_line(read):
    assert read("# words\n\na AH\n")["a"][0].place.line == 3


def test_all_bad_lines_are_reported_together(read):
    with pytest.raises(SenoneError) as caught:
        read("a,1.0,AH\nb,,\nc,1.5,S IY\n,1.0,D IY\ne,1.0,IY\n")
    assert [problem.place.line for problem in caught.value.problems] == [2, 3, 4]
    assert 'lexicon.txt:2  "b" has no phones' in str(caught.value)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("word,phones,weight\na,AH,n/a\n", ':2  The probability "n/a" is not a number'),
        ("a\tAH\nit\tIH T\tchecked\n", ":2  Several columns could hold the phones"),
        ("".join(f"w{n}\t/w{n}/\n" for n in range(300)), ":1 .* Put spaces between the phones"),
    ],
    ids=["weight", "notes", "unspaced"],
)
def test_what_is_no_phone_is_not_taken_for_one(read, text, said):
    with pytest.raises(SenoneError, match=said):
        read(text)


def test_an_empty_lexicon_is_an_error(read):
    with pytest.raises(SenoneError, match="no words"):
        read("# nothing\n")


def test_a_lexicon_of_words_is_refused_where_tokens_are_characters(read):
    with pytest.raises(SenoneError, match="put spaces between them"):
        read("你好 n i h ao\n世界 sh i j ie\n好 h ao\n", spaces=False)


def test_a_real_lexicon_is_read_whole(shared_data):
    lexicon = read_lexicon(shared_data / "text" / "lexicon.txt", Normalizer())
    assert len(lexicon) == 42_516
    assert spoken(lexicon)["ab"] == ["AE B", "EY B IY"]
