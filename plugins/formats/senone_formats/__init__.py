"""Ways to write transcripts."""

from senone.interfaces import Registration
from senone.plugins import hookimpl


@hookimpl
def senone_components() -> list[Registration]:
    listed = [
        ("text", "The id, a tab and the text", "lines:Text"),
        ("jsonl", "JSON Lines, with word times", "lines:JsonLines"),
        ("ctm", "NIST's time-marked words", "lines:Ctm"),
        ("srt", "SubRip subtitles", "subtitles:SubRip"),
        ("vtt", "WebVTT subtitles", "subtitles:WebVtt"),
        ("textgrid", "Tiers for Praat", "textgrid:TextGrid"),
        ("elan", "Tiers for ELAN", "elan:Elan"),
        ("slf", "Word lattices, as HTK writes them", "slf:Slf"),
        ("segments", "A corpus of what `align` heard as written", "segments:Segments"),
    ]
    return [
        Registration("format", name, summary, f"senone_formats.{factory}")
        for name, summary, factory in listed
    ]
