"""A corpus of short segments, from the parts of a transcript that were heard as written."""

import json
from pathlib import Path

from senone.errors import SenoneError
from senone.interfaces import Audio, Format, Hypothesis, Place, Utterance

from .phrases import Limits, phrases

FOR_TRAINING = Limits(pause=1.5, seconds=15.0, characters=10_000)
MARGIN = 0.2


class Segments(Format):
    needs_verifying = True

    def render(self, hypothesis: Hypothesis) -> str:
        whole = Utterance(hypothesis.id, Audio(Path(hypothesis.id)), None, None, Place(""))
        return self.render_for(whole, hypothesis)

    def render_for(self, utterance: Utterance, hypothesis: Hypothesis) -> str:
        audio, words, rows = utterance.audio, hypothesis.words, list[object]()
        if audio.command:
            raise SenoneError(
                "Segments name files, and this audio is from a command.", utterance.place
            )
        for phrase in phrases(hypothesis, FOR_TRAINING, hypothesis.verified):
            first, after = phrase.first, phrase.first + len(phrase.words)
            # Each takes a little of the pauses around it, but never more than half.
            earliest = (words[first - 1].end + phrase.start) / 2 if first else audio.start
            latest = audio.start + hypothesis.duration
            latest = (phrase.end + words[after].start) / 2 if after < len(words) else latest
            row = {
                "id": f"{hypothesis.id}-{len(rows) + 1:05}",
                "audio": str(audio.path.resolve()),
                "start": round(max(phrase.start - MARGIN, earliest), 3),
                "end": round(min(phrase.end + MARGIN, latest), 3),
                "channel": audio.channel,
                "speaker": utterance.speaker,
                "session": utterance.session,
                "text": phrase.text,
            }
            rows.append({key: value for key, value in row.items() if value is not None})
        return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
