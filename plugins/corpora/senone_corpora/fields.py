"""The fields of a manifest's row: what they are called, and how they are written."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from senone.corpus.delimited import MAYBE_THOUSANDS
from senone.errors import suggest
from senone.interfaces import Audio, Place, Utterance

from .locating import AudioFinder

# Where a table has several headings for a field, the first in this list is taken.
SYNONYMS = {
    "id": "id utteranceid uttid utt segmentid key",
    "audio": "audio audiofilepath audiopath audiofile audiofilename wav wavpath wavfile "
    "wavfilename path filepath file filename recording clip sound soundfile "
    "archivo fichero arquivo ficheiro fichier datei bestand файл grabacion gravacao "
    "enregistrement aufnahme registrazione opname",
    "text": "text transcript transcription sentence normalizedtext rawtranscription txt words "
    "wrd utterance prompt transcripcion transcricao trascrizione transkription transkript "
    "transcriptie texto texte testo tekst текст frase phrase satz",
    "speaker": "speaker speakerid spk spkid clientid speakername participant talker reader "
    "hablante locutor falante locuteur sprecher parlante spreker диктор",
    "session": "session sessionid",
    "start": "start starttime begin begintime offset onset tmin "
    "inicio debut beginn anfang inizio начало",
    "end": "end endtime stop stoptime tmax fin fim ende fine einde eind конец",
    "duration": "duration dur",
    "channel": "channel",
    "intent": "intent intentname intentlabel intentclass",
}
UNIT = re.compile(r"[\W_]+(?:(ms|msec|milliseconds)|s|secs?|seconds|h*:?m+:s+\S*?)\W*$", re.I)
TIME = re.compile(
    r"(?:(?:(\d{1,4}):)?(\d{1,6}):)?"
    r"((?:\d{1,12}(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d\d?)?) ?(ms|s)?",
    re.I,
)
LONGEST_HEADING = 200
CHANNELS = {"a": 0, "b": 1, "l": 0, "r": 1, "left": 0, "right": 1}


def heading_key(heading: str) -> str:
    """Without its unit, spaces and case, and without the accents of Latin letters."""
    bare = unicodedata.normalize("NFD", UNIT.sub("", heading[:LONGEST_HEADING]).casefold())
    bare = unicodedata.normalize("NFC", re.sub("(?<=[a-z])[\u0300-\u036f]+", "", bare))
    return re.sub(r"[\W_]+", "", bare)


def known_columns(headings: Sequence[str], chosen: Mapping[str, str | int]) -> dict[str, int]:
    """The position of each field that is there, by the user's choice or else by its usual names."""
    keys = [heading_key(heading) for heading in headings]
    columns = {}
    for field, choice in chosen.items():
        if choice in headings:
            columns[field] = headings.index(choice)
        elif str(choice).isdecimal():
            columns[field] = int(choice) - 1
        elif (key := heading_key(str(choice))) in keys:
            columns[field] = keys.index(key)
    free = {key: at for at, key in reversed([*enumerate(keys)]) if at not in columns.values()}
    for field, names in SYNONYMS.items():
        if field not in chosen and (found := [free[n] for n in names.split() if n in free]):
            columns[field] = found[0]
    return columns


def check_choices(
    chosen: Mapping[str, str | int], columns: Mapping[str, int], headings: Sequence[str]
) -> None:
    for field, choice in chosen.items():
        if field not in SYNONYMS:
            raise ValueError(f'`columns` has no field "{field}". {suggest(field, SYNONYMS)}')
        if not 0 <= columns.get(field, -1) < len(headings):
            remedy = f"They are numbered from 1 to {len(headings)}."
            if any(headings) and not str(choice).isdecimal():
                remedy = suggest(str(choice), filter(None, headings))
            raise ValueError(f'There is no column "{choice}" for the {field}. {remedy}')


def millisecond_fields(headings: Sequence[str], columns: Mapping[str, int]) -> list[str]:
    units = {field: UNIT.search(headings[at][:LONGEST_HEADING]) for field, at in columns.items()}
    return [field for field, unit in units.items() if unit and unit[1]]


def utterance_from(
    fields: Mapping[str, str], in_ms: Sequence[str], finder: AudioFinder, place: Place
) -> Utterance:
    """A row's utterance, whose id is empty if the row has none. Faults raise `ValueError`."""
    if not fields.get("audio"):
        raise ValueError("This row names no audio file.")
    audio = stretch(Audio(finder.locate(fields["audio"])), fields, in_ms)
    speaker, session = fields.get("speaker") or None, fields.get("session") or None
    name, text, intent = fields.get("id", ""), fields.get("text"), fields.get("intent") or None
    return Utterance(name, audio, text, speaker, place, session, intent)


def stretch(audio: Audio, fields: Mapping[str, str], in_ms: Sequence[str] = ()) -> Audio:
    """The part of a recording that the fields start, end, duration and channel choose."""
    start, end = _seconds("start", fields, in_ms), _seconds("end", fields, in_ms)
    # A duration by itself only describes the file, and is often rounded.
    if end is None and start is not None and (length := _seconds("duration", fields, in_ms)):
        end = start + length
    if end is not None and end <= (start or 0):
        raise ValueError(f"The end, {end:g} s, is not after the start, {start or 0:g} s.")
    return Audio(audio.path, start or 0.0, end, _channel(fields.get("channel")), audio.command)


def _seconds(field: str, fields: Mapping[str, str], in_ms: Sequence[str]) -> float | None:
    if not (written := fields.get(field)):
        return None
    if not (time := TIME.fullmatch(written)):
        raise ValueError(f'The {field} "{written}" is not a time. Write 62.5 or 0:01:02.5.')
    hours, minutes, rest, unit = time.groups("")
    seconds = 3600 * int(hours or 0) + 60 * int(minutes or 0) + float(rest.replace(",", "."))
    if unit.lower() != "ms" and field not in in_ms:
        return seconds
    if MAYBE_THOUSANDS.fullmatch(rest):
        raise ValueError(
            f'The {field} "{written}" could be thousands or decimals. Write digits alone.'
        )
    return seconds / 1000


def _channel(written: str | None) -> int | None:
    if not written:
        return None
    if number := re.fullmatch(r"(\d+)(?:[.,]0+)?", written):
        return int(number[1])
    if written.lower() not in CHANNELS:
        raise ValueError(f'The channel "{written}" is not a number from 0, A, B, left or right.')
    return CHANNELS[written.lower()]
