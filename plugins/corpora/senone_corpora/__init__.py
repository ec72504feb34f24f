"""Corpus layouts."""

from senone.interfaces import Registration
from senone.plugins import hookimpl

LAYOUTS = {
    "sphinx": ("sphinx:Sphinx", "A .fileids list and its .transcription, as in AN4"),
    "librispeech": ("librispeech:LibriSpeech", "A folder with *.trans.txt files at any depth"),
    "kaldi": ("kaldi:Kaldi", "A data folder with wav.scp, text, segments and utt2spk"),
    "table": ("table:Table", "A CSV or TSV file with a row for each utterance"),
    "common-voice": ("common_voice:CommonVoice", "A Common Voice TSV file beside clips/"),
    "jsonl": ("jsonl:JsonLines", "A JSON object on each line, as in NeMo's manifests"),
    "queue": ("reviewed:Reviewed", "The answers in a queue of `senone review`"),
    "folder": ("folder:Folder", "Audio files with a text, TextGrid or ELAN file beside each"),
}


@hookimpl
def senone_components() -> list[Registration]:
    return [
        Registration("layout", name, summary, f"senone_corpora.{factory}")
        for name, (factory, summary) in LAYOUTS.items()
    ]
