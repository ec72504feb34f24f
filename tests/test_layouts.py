import json
from pathlib import Path

import pytest

from senone.corpus import reading
from senone.corpus.reading import find_parts, read_corpus, read_inputs
from senone.errors import SenoneError
from senone.interfaces import Audio, CorpusParts, Place, ReadOptions
from senone.plugins import Catalogue


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(files):
    """Write files, and return the first. Layouts do not open audio, so it can be empty."""
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return here(next(iter(files)))


def touch(*names):
    make(dict.fromkeys(names, ""))


def here(name):
    return Path(name).absolute()


def read(path, **options):
    return read_corpus(Path(path), ReadOptions(**options))


def said(path, **options):
    return [(each.id, each.text, each.speaker) for each in read(path, **options)]


def problems(path, **options):
    with pytest.raises(SenoneError) as caught:
        read(path, **options)
    return [f"{p.place.file.name}:{p.place.line} {p.message}" for p in caught.value.problems]


@pytest.mark.parametrize(
    "table",
    [
        'audio,text\na.wav,"Well, yes"\nb.wav,né\n',
        "audio,text\na.wav,Well, yes\nb.wav,né\n",
        "audio,text,,\na.wav,Well, yes,,\n,,,\nb.wav,né,,\n",
        '\ufeffPath;Sentence \r\n\r\na.wav ; Well, yes \r\n"b.wav";"né"',
        "TRANSCRIPT\tFile Name\nWell, yes\ta.wav\nné\tb.wav\n",
        "Audio, text and notes\n\nwav|text\na.wav|Well, yes\nb.wav|né\n",
        'audio,text\na.wav,"Well,\nyes"\nb.wav,né\n',
        "audio,text\na.wav,Well, yes\naudio,text\nb.wav,né\n",
        "a.wav,Well, yes\nb.wav,né\n",
        "a|Well, yes\nb|né\n",
        "Audio, spring\na.wav;Well, yes\nb.wav;né\n",
        "archivo;frase\na.wav;Well, yes\nb.wav;né\n",
        "archivo;text\na.wav;Well, yes\nb.wav;né\n",
        "id\ttext\na\tWell, yes\nb\tné\n",
        "audio\ttext\n.\\a.WAV\tWell, yes\n..\\set\\b\tné\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(table):
    utterances = read(make({"set/list.csv": table, "set/a.wav": "", "set/b.wav": ""}))
    assert [(u.id, u.audio, u.text) for u in utterances] == [
        ("a", Audio(here("set/a.wav")), "Well, yes"),
        ("b", Audio(here("set/b.wav")), "né"),
    ]


@pytest.mark.parametrize(
    "header",
    [
        "Archivo;Inicio (s);Fin (s);Hablante;Transcripción",
        "fichier;de\u0301but;fin;locuteur;texte",
        "DATEI;ANFANG;ENDE;SPRECHER;SATZ",
        "Файл;Начало;Конец;Диктор;Текст",
    ],
)
def test_headings_are_known_in_other_languages(header):
    [found] = read(make({"t.csv": f"{header}\na.wav;0,5;2;Ana;sí"}))
    assert (found.audio, found.speaker, found.text) == (Audio(here("a.wav"), 0.5, 2), "Ana", "sí")


@pytest.mark.parametrize(
    ("files", "path"),
    [
        ({"d/wav.scp": "a a.wav\nb b.wav\n", "d/text": "a yes\nb né\n"}, "d"),
        ({"x.fileids": "a\nb\n", "x.transcription": "yes (a)\nné (b)\n"}, "x.fileids"),
        ({"d/x.trans.txt": "a yes\nb né\n"}, "d"),
        ({"t.tsv": "client_id\tpath\tsentence\n1\ta.mp3\tyes\n2\tb.mp3\tné\n"}, "t.tsv"),
        ({"t.jsonl": '{"wav": "a", "text": "yes"}\n{"wav": "b", "text": "né"}\n'}, "t.jsonl"),
        ({"d/a.txt": "yes\n", "d/b.txt": "né\n", "d/a.wav": "", "d/b.wav": ""}, "d"),
    ],
)
def test_every_layout_survives_windows_and_stray_space(files, path):
    make({name: "\ufeff" + text.replace("\n", " \r\n\r\n") for name, text in files.items()})
    assert [row[:2] for row in said(path)] == [("a", "yes"), ("b", "né")]


def test_a_speaker_is_one_whatever_the_form_of_the_accents():
    table = make({"t.csv": "audio,speaker\na.wav,José\nb.wav,Jose\u0301\n"})
    assert {utterance.speaker for utterance in read(table)} == {"José"}


def test_milliseconds_that_may_have_a_thousands_mark_are_refused():
    found = problems(make({"t.csv": "audio;start_ms\na.wav;1.500\nb.wav;1,500\nc.wav;62,5\n"}))
    assert len(found) == 2 and all("thousands or decimals" in problem for problem in found)


def test_audio_is_found_in_the_one_sub_folder_that_has_it():
    table = make({"t.csv": "audio,text\na,yes\nb,no\n", "tapes/a.wav": "", "new/c.wav": ""})
    assert [u.audio.path for u in read(table)] == [here("tapes/a.wav"), here("tapes/b")]
    touch("copies/b.wav")
    assert not any(utterance.audio.path.exists() for utterance in read(table))


def test_an_unclosed_quote_does_not_swallow_rows():
    table = make({"t.csv": 'audio,text\na.wav,"Go\nb.wav,he said"\nc.wav,"a ""b"" c"\n'})
    assert [u.text for u in read(table)] == ['"Go', 'he said"', 'a "b" c']


def test_a_table_gives_segments_channels_and_speakers():
    rows = ["call.wav;0:01:02,5;1:03;B;007;later", "call.wav;0,5;2.25E+00;0;;"]
    table = make({"t.csv": "\n".join(["file;Start (s);End time;channel;speaker;text", *rows])})
    later, first = read(table)
    assert (later.id, later.speaker, later.place) == ("call-0002", "007", Place(table, 2))
    assert later.audio == Audio(here("call.wav"), 62.5, 63.0, 1)
    assert (first.id, first.speaker, first.text) == ("call-0001", None, "")
    assert first.audio == Audio(here("call.wav"), 0.5, 2.25, 0)


def test_a_heading_can_give_times_in_milliseconds():
    [utterance] = read(make({"t.csv": "audio,start_ms,end_ms\na.wav,500,1500\n"}))
    assert (utterance.audio.start, utterance.audio.end, utterance.text) == (0.5, 1.5, None)


def test_columns_are_mapped_by_heading_or_number():
    table = make({"t.csv": "wer;datei;text;norm\nana;a.wav;5;five\n"})
    columns = {"audio": 2, "text": "Norm", "speaker": "wer"}
    assert said(table, columns=columns) == [("a", "five", "ana")]
    assert 'Did you mean "norm"?' in problems(table, columns={"text": "nrom"})[0]
    assert 'Did you mean "speaker"?' in problems(table, columns={"speakr": 1})[0]


def test_unnamed_columns_are_not_guessed():
    table = make({"t.csv": "a|5|five\nb|6|six\n", "wavs/a.wav": "", "wavs/b.wav": ""})
    assert "`columns`" in problems(table)[0]
    assert said(table, columns={"text": 3}) == [("a", "five", None), ("b", "six", None)]


def test_every_faulty_row_is_reported_with_its_line():
    rows = ["a.wav,yes, no,0,1", "b.wav,ok,0,1", ",x,0,1", "c.wav,x,soon,1", "d.wav,x,2,1", "e.wav"]
    found = problems(make({"t.csv": "\n".join(["audio,text,start,end", *rows])}))
    causes = {2: "quotes", 4: "no audio", 5: '"soon"', 6: "not after", 7: "1 cell"}
    for problem, (line, cause) in zip(found, causes.items(), strict=True):
        assert problem.startswith(f"t.csv:{line} ") and cause in problem


def test_unquoted_decimal_commas_are_not_taken_for_text():
    assert "quotes" in problems(make({"t.csv": "audio,start,end,text\na.wav,1,5,7,5,yes\n"}))[0]


@pytest.mark.parametrize("rows", ["7,a.wav\n007,b.wav\n7,c.wav", ",a.wav\n,b.wav\n,a.wav"])
def test_a_repeated_id_is_an_error_with_both_lines(rows):
    [problem] = problems(make({"t.csv": f"id,audio\n{rows}"}))
    assert problem.startswith("t.csv:4 ") and "t.csv:2." in problem


def test_folders_enter_ids_only_where_stems_clash():
    table = make({"t.txt": "x/a/1.wav\nx/b/1.wav\nx/b/2.wav\nx/3.wav\nx/3.flac\n"})
    assert [u.id for u in read(table)] == ["a/1", "b/1", "2", "3.wav", "3.flac"]


def test_audio_is_found_under_the_root_and_with_accents_in_either_form():
    table = make({"lists/t.csv": "audio\ncafé 1\ngone.wav\n", "sound/cafe\u0301 1.flac": ""})
    found, missing = read(table, root=Path("sound"))
    assert found.audio.path == here("sound/cafe\u0301 1.flac")
    assert missing.audio.path == here("lists/gone.wav")


@pytest.mark.parametrize("files", [{"t.csv": ""}, {"t.tsv": "audio\ttext\n"}, {"t.jsonl": "\n"}])
def test_a_manifest_without_rows_is_empty(files):
    assert read(make(files)) == []


def test_common_voice_keeps_every_row_and_quote():
    header = "client_id\tpath\tsentence_id\tsentence\tup_votes\tsegment\n"
    rows = 'c1\ta.mp3\ts1\t"Go\t2\t\nc2\tb.mp3\ts1\t"Stop"\t2\n'
    train = make({"cv/eu/train.tsv": header + rows, "cv/eu/dev.tsv": header})
    touch("cv/eu/clips/a.mp3")
    assert said(train) == [("a", '"Go', "c1"), ("b", '"Stop"', "c2")]
    assert read(train)[0].audio.path == here("cv/eu/clips/a.mp3")
    assert find_parts(Path("cv")) == CorpusParts((train,), dev=here("cv/eu/dev.tsv"))
    assert read("cv/eu/dev.tsv") == []


def test_json_lines_take_nemo_and_hugging_face_keys():
    rows = [
        {"audio_filepath": "a.wav", "offset": 1.5, "duration": 2, "text": "one", "speaker": 7},
        {"audio_filepath": "b.wav", "duration": 2.1, "text": None},
        {"id": 12, "audio": {"path": "c.wav"}, "sentence": "três"},
    ]
    manifest = make({"m.json": "\n".join(map(json.dumps, rows))})
    assert said(manifest) == [("a", "one", "7"), ("b", None, None), ("12", "três", None)]
    assert [(u.audio.start, u.audio.end) for u in read(manifest)][:2] == [(1.5, 3.5), (0, None)]


def test_faulty_json_lines_are_all_reported():
    found = problems(make({"m.jsonl": '{"audio": "a.wav"\n{"text": "x"}\n{"audio": ["a.wav"]}\n'}))
    assert [problem[:22] for problem in found] == [
        "m.jsonl:1 This is not ",
        "m.jsonl:2 No key names",
        "m.jsonl:3 The value of",
    ]


def test_sphinx_pairs_transcripts_by_id():
    listing = make({"etc/x_train.fileids": "s/ann/a\ns/bob/b\ns/bob/a\n", "wav/s/ann/a.sph": ""})
    lines = "<s> B(2) </s> (b)\n<s> ONE (UM) </s> (a)\n(s/bob/a)\n"
    transcription = make({"etc/x_train.transcription": lines})
    expected = [("ann/a", "ONE (UM)", "ann"), ("b", "B(2)", "bob"), ("bob/a", "", "bob")]
    assert said(listing) == said(transcription) == expected
    assert read(listing)[0].audio.path == here("wav/s/ann/a.sph")
    transcription.write_text("ONE (a)\nTWO (a)\n")
    assert problems(listing) == ['x_train.fileids:2 "b" has no line in x_train.transcription.']


def test_librispeech_is_read_at_any_depth():
    for split in ("train-a", "train-b", "tune", "eval"):
        make({f"top/LibriSpeech/{split}/19/198/19-198.trans.txt": "19-198-0001 IT WAS\n"})
    parts = find_parts(Path("top"))
    assert [path.name for path in (*parts.train, parts.dev, parts.test)] == [
        "train-a", "train-b", "tune", "eval",
    ]  # fmt: skip
    assert said(parts.dev) == [("19-198-0001", "IT WAS", "19")]
    assert read(parts.dev)[0].audio.path == parts.dev / "19/198/19-198-0001.flac"


def test_kaldi_segments_point_into_their_recordings():
    files = {
        "wav.scp": "rec audio/my call.wav\n",
        "segments": "u2 rec 2.5 -1\nu1 rec 0 2.5 1\n",
        "text": "u1 hello  there\nu2\n",
        "utt2spk": "u1 ann\n",
    }
    for split in ("train", "train_2k", "train_dev", "test"):
        make({f"s5/data/{split}/{name}": text for name, text in files.items()})
    call = make({"s5/audio/my call.wav": ""})
    parts = find_parts(Path("s5"))
    assert parts == CorpusParts(
        (here("s5/data/train"),), here("s5/data/train_dev"), here("s5/data/test")
    )
    assert said(parts.test) == [("u2", "", None), ("u1", "hello  there", "ann")]
    assert [u.audio for u in read(parts.test)] == [Audio(call, 2.5), Audio(call, 0, 2.5, 1)]


def test_kaldi_faults_are_reported_across_its_files():
    make({"d/wav.scp": "r a.wav\nr b.wav\n", "d/segments": "u x 0 1\nv r 0\n", "d/text": "w hi\n"})
    places = [problem.split()[0] for problem in problems("d")]
    assert places == ["wav.scp:2", "segments:1", "segments:2", "text:1"]


def test_a_kaldi_command_needs_permission():
    listing = make({"d/wav.scp": "a a.wav\nb flac -cd b.flac |\n"})
    [problem] = problems("d")
    assert problem.startswith("wav.scp:2 ") and "--allow-commands" in problem
    assert read("d", allow_commands=True)[1].audio == Audio(listing, command="flac -cd b.flac")


def test_a_folder_pairs_audio_with_the_text_beside_it():
    make({"f/top.TXT": "one\r\ntwo\r\n", "f/ann/x.lab": "three", "f/bob/1/x.wav.txt": ""})
    touch("f/top.WAV", "f/ann/x.flac", "f/ann/y.m4a", "f/bob/1/x.wav", "f/._top.wav", "f/.a/z.wav")
    Path("f/ann/back").symlink_to(here("f"))
    assert said("f") == [
        ("top", "one two", None),
        ("ann/x", "three", "ann"),
        ("y", None, "ann"),
        ("bob/1/x", "", "bob/1"),
    ]
    assert said("f/ann/x.flac") == [("x", "three", None)]


def textgrid(tiers, long=True):
    values = [("xmin", 0), ("xmax", 9), (None, "<exists>"), ("size", len(tiers) + 1)]
    values += [("class", '"TextTier"'), ("name", '"clicks"'), ("xmin", 0), ("xmax", 9)]
    values += [("points: size", 1), ("number", 1), ("mark", '"x"')]
    for name, intervals in tiers.items():
        values += [("item [1]:\nclass", '"IntervalTier"'), ("name", f'"{name}"')]
        values += [("xmin", 0), ("xmax", 9), ("intervals: size", len(intervals))]
        for start, end, text in intervals:
            values += [("intervals [1]:\nxmin", start), ("xmax", end), ("text", f'"{text}"')]
    lines = [f"{label} = {value} " if long and label else str(value) for label, value in values]
    return "\n".join(['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *lines])


@pytest.mark.parametrize("long", [True, False])
def test_a_textgrid_has_a_speaker_on_each_tier(long):
    tiers = {
        "Ann": [(0, 1, ""), (1, 2.5, 'say ""2""!')],
        "Bob": [(2.4, 4, "no")],
        "Ann - words": [(1, 2, "say")],
    }
    make({"f/a.TextGrid": textgrid(tiers, long), "f/a.wav": ""})
    assert said("f") == [("a-0001", 'say "2"!', "Ann"), ("a-0002", "no", "Bob")]
    assert read("f")[0].audio == Audio(here("f/a.wav"), 1, 2.5)


@pytest.mark.parametrize("names", [("words", "phones"), ("Basque", "English")])
def test_tiers_that_may_not_be_transcripts_must_be_chosen(names):
    tiers = {names[0]: [(0, 1, "bai"), (1, 5, "ez")], names[1]: [(0, 1, "yes")]}
    make({"f/a.TextGrid": textgrid(tiers), "f/a.wav": ""})
    [problem] = problems("f")
    assert f'`tiers`, from: "{names[0]}", "{names[1]}"' in problem
    assert said("f", tiers=names[1:]) == [("a", "yes", None)]
    assert "names none" in problems("f", tiers=("other",))[0]


ELAN = """<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT>
<TIME_ORDER>
<TIME_SLOT TIME_SLOT_ID="t1" TIME_VALUE="500"/><TIME_SLOT TIME_SLOT_ID="t2" TIME_VALUE="2250"/>
</TIME_ORDER>
<TIER TIER_ID="{top}" PARTICIPANT="Ane"><ANNOTATION>
<ALIGNABLE_ANNOTATION ANNOTATION_ID="a1" TIME_SLOT_REF1="t1" TIME_SLOT_REF2="t2">
<ANNOTATION_VALUE>ŋa &amp; bai</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>
<TIER TIER_ID="{child}" PARENT_REF="{top}"><ANNOTATION>
<REF_ANNOTATION ANNOTATION_ID="a2" ANNOTATION_REF="a1">
<ANNOTATION_VALUE>yes</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION></TIER>
</ANNOTATION_DOCUMENT>
"""


def test_dependent_elan_tiers_are_read_only_when_chosen():
    make({"f/a.eaf": ELAN.format(top="A", child="English"), "f/a.wav": ""})
    assert said("f") == [("a", "ŋa & bai", "Ane")]
    make({"f/a.eaf": ELAN.format(top="ref@A", child="tx@A")})
    assert "`tiers`" in problems("f")[0]
    [utterance] = read("f", tiers=("tx@A",))
    assert (utterance.text, utterance.audio) == ("yes", Audio(here("f/a.wav"), 0.5, 2.25))


def test_broken_transcripts_stop_training_but_not_decoding():
    grid = textgrid({"A": [(0, 1, "x")]})
    make({"f/a.TextGrid": grid.encode("utf-16"), "f/b.TextGrid": grid[:-9], "f/c.eaf": "<A>"})
    make({"f/d.lab": "0 1200000 sil\n1200000 3100000 ah\n"})
    touch("f/a.wav", "f/b.wav", "f/c.wav", "f/d.wav")
    causes = ["not UTF-8", "ends too early", "not a valid ELAN", "labels with times"]
    assert all(cause in problem for cause, problem in zip(causes, problems("f"), strict=True))
    utterances, faults = read_inputs([Path("f")])
    assert [(u.id, u.text) for u in utterances] == [(name, None) for name in "abcd"]
    assert faults == []


def test_inputs_keep_their_order_and_distinct_ids_and_survive_faults():
    touch("a/x.wav", "b/x.wav", "b/y.wav", "memo.xyz", "empty/notes.md")
    make({"1.csv": "id,audio\n7,a/x.wav\n", "2.csv": "id,audio\n7,b/x.wav\n"})
    names = ["memo.xyz", "gone.wav", "a/x.wav", "b", "b/y.wav", "empty", "1.csv", "2.csv"]
    utterances, faults = read_inputs([Path(name) for name in names])
    assert [u.id for u in utterances] == ["memo", "a/x", "b/x", "y", "1.csv/7", "2.csv/7"]
    assert [fault.place.file.name for fault in faults] == ["gone.wav", "empty"]


@pytest.mark.parametrize(
    ("names", "train", "test"),
    [
        (["train.csv", "test.csv", "all.csv"], "train.csv", "test.csv"),
        (["train/meta.csv", "test/meta.csv"], "train/meta.csv", "test/meta.csv"),
        (["list.txt"], "list.txt", None),
    ],
)
def test_the_tables_in_a_folder_are_found(names, train, test):
    make(dict.fromkeys(names, "audio,text\na.wav,yes\n"))
    make({"a.wav": "", "speakers.csv": "name,age\nann,30\n", "README.txt": "Some speech.\n"})
    assert find_parts(Path()) == CorpusParts((here(train),), test=test and here(test))


def test_a_folder_without_splits_is_all_for_training():
    make({"f/a.wav": "", "f/a.txt": "a", "f/test.wav": "", "f/test.txt": "test"})
    make({"f/lengths.csv": "audio,duration\na.wav,1\n"})
    assert find_parts(Path("f")) == CorpusParts((here("f"),))


def test_what_is_no_corpus_is_explained(monkeypatch):
    touch("book.xlsx", "book.pdf", "a.csv")
    assert "no such file" in problems("gone.csv")[0]
    assert "No corpus layout recognises" in problems("book.pdf")[0]
    assert 'as "CSV UTF-8"' in problems("book.xlsx")[0]
    with pytest.raises(SenoneError, match='Did you mean "table"'):
        read_corpus(Path("a.csv"), layout="tabel")
    monkeypatch.setattr(reading, "installed", Catalogue)
    with pytest.raises(SenoneError, match='The plugin "corpora" has it'):
        read("a.csv")
