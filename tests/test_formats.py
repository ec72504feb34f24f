import shutil
from dataclasses import replace
from pathlib import Path

import av
import pytest
from hypothesis import given
from hypothesis import strategies as st

import senone
from networks import make
from senone.demo import SPEC
from senone.interfaces import Audio, Hypothesis, Phone, Place, Utterance, Word
from senone_corpora.elan import read_elan
from senone_corpora.textgrid import read_textgrid
from senone_corpora.tiers import transcript_tiers
from senone_formats.phrases import phrases


def segment(*timed, speaker=None, separator=" "):
    words = tuple(Word(*word) for word in timed)
    start = words[0].start if words else 0
    utterance = Utterance("a b", Audio(Path("/x/a b.wav"), start), None, speaker, Place("x"))
    return utterance, Hypothesis("a b", separator.join(w.word for w in words), words, 1.0)


def test_ctm_has_a_line_for_each_word():
    _, hypothesis = segment(("yes", 0.5, 0.75), ("no", 1, 2, 0.25))
    assert (
        make("format", "ctm").render(hypothesis)
        == "a_b 1 0.500 0.250 yes\na_b 1 1.000 1.000 no 0.250\n"
    )


@pytest.mark.parametrize("name", ["srt", "vtt"])
def test_ffmpeg_reads_the_subtitles(tmp_path, name):
    spoken = segment(("café", 0.5, 1), ("open", 1.1, 1.5), ("late", 3599.9996, 3661.25))
    (tmp_path / f"a.{name}").write_text(make("format", name).render([spoken]), "utf-8")
    with av.open(tmp_path / f"a.{name}") as container:
        cues = [(p.pts, p.duration, bytes(p).decode()) for p in container.demux() if p.size]
    assert cues == [(500, 1000, "café open"), (3_600_000, 61_250, "late")]


def test_words_stay_text_in_webvtt():
    assert "&lt;b&gt;r&amp;d" in make("format", "vtt").render([segment(("<b>r&d", 0, 1))])


@given(
    st.lists(st.tuples(st.text("ab", min_size=1, max_size=9), st.floats(0, 0.8)), max_size=60),
    st.sampled_from(["", " "]),
)
def test_phrases_are_short_and_hold_every_word_once(spaced, separator):
    timed, now = [], 0.0
    for word, pause in spaced:
        timed.append((word, now + pause, now := now + pause + 0.3))
    _, hypothesis = segment(*timed, separator=separator)
    found = [*phrases(hypothesis)]
    assert separator.join(phrase.text for phrase in found) == hypothesis.text
    assert tuple(word for phrase in found for word in phrase.words) == hypothesis.words
    assert all(p.end - p.start <= 7 and len(p.text) <= 84 for p in found)


@pytest.mark.parametrize(("name", "read"), [("textgrid", read_textgrid), ("elan", read_elan)])
def test_tiers_read_back_by_speaker_and_never_overlap(tmp_path, name, read):
    segments = [
        segment(('"a<', 0.5, 1, None, (Phone("ə", 0.5, 1),)), ("b", 1, 2), speaker="A&nn"),
        segment(("c", 1.5, 3), speaker="A&nn"),
        segment(("d", 1.75, 4), speaker="Bo"),
        segment(speaker="Bo"),
    ]
    (tmp_path / "file").write_text(make("format", name).render(segments), "utf-8")
    found = {
        t.name: [(i.start, i.end, i.text) for i in t.intervals] for t in read(tmp_path / "file")
    }
    assert found["text@A&nn"] == [(0.5, 2, '"a< b')]
    assert found["phones@A&nn"] == [(0.5, 1, "ə")]
    assert (found["words@A&nn 2"], found["words@Bo"]) == ([(1.5, 3, "c")], [(1.75, 4, "d")])


@pytest.mark.parametrize("name", ["textgrid", "elan"])
def test_a_folder_of_alignments_is_a_corpus_and_is_never_replaced(
    cli, demo_run, spoken, tmp_path, name
):
    command = ("align", demo_run, demo_run / "test.jsonl", "--format", name)
    assert "Name a folder" in cli(*command)[2]
    assert cli(*command, "-o", tmp_path)[0] == 0
    for path in {utterance.audio.path for utterance, _ in spoken}:
        shutil.copy(path, tmp_path)
    said = [
        sorted(word for u in own for word in u.text.split())
        for own in (senone.read_corpus(tmp_path), [u for u, _ in spoken])
    ]
    assert said[0] == said[1]
    code, _, err = cli(*command, "-o", tmp_path)
    assert code == 1 and "would replace" in err


def test_the_output_names_the_format_and_no_transcript_is_hidden(cli, demo_run, clips, tmp_path):
    audio = Path(shutil.copy(clips[0][0], tmp_path))
    cli("decode", demo_run, audio, "-o", tmp_path / "out.SRT")
    assert "-->" in (tmp_path / "out.SRT").read_text()
    cli("decode", demo_run, audio, "-f", "srt", "-o", tmp_path / "subs")
    assert (tmp_path / "subs" / f"{audio.stem}.srt").exists()
    audio.with_suffix(".txt").write_text("mine")
    assert "hide 1 file" in cli("decode", demo_run, audio, "-f", "elan", "-o", tmp_path)[2]


def test_speakers_who_talk_at_once_are_read_back(tmp_path):
    segments = [segment(("long", 0, 3), speaker="Ann"), segment(("yeah", 1, 2), speaker="Bo")]
    (tmp_path / "file").write_text(make("format", "textgrid").render(segments))
    chosen = transcript_tiers(read_textgrid(tmp_path / "file"), (), Place("x"))
    assert [tier.name for tier in chosen] == ["text@Ann", "text@Bo"]


def test_a_segments_ctm_names_its_file_and_channel():
    utterance, hypothesis = segment(("yes", 5, 6))
    utterance = replace(utterance, audio=Audio(Path("call.wav"), 5, 6, channel=1))
    assert make("format", "ctm").render_for(utterance, hypothesis) == "call 2 5.000 1.000 yes\n"


def test_one_recording_goes_to_stdout(cli, demo_run):
    code, out, _ = cli("decode", demo_run, SPEC.parent / "corpus/audio/m1.opus", "-f", "vtt")
    assert code == 0 and out.startswith("WEBVTT\n\n00:00:0") and out.count("-->") > 5
