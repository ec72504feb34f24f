"""Make the synthetic corpus of `senone demo` with espeak-ng.

    python scripts/make_demo_corpus.py [FOLDER]

With the same espeak-ng and libsndfile, every run gives the same samples. The audio files still
differ in their Ogg serial numbers, which libsndfile draws at random.
"""

import io
import random
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile
import soxr

from senone.interfaces import Floats

FOLDER = Path(__file__).resolve().parents[1] / "core" / "senone" / "demo" / "corpus"
SAMPLE_RATE = 16_000
SECONDS_PER_VOICE = 36
COMPRESSION = 0.94  # About 21 kbit/s.

# espeak-ng's variants of its American voice.
VOICES = {
    "train": (
        "m1", "m2", "m4", "m5", "m6", "m7", "f1", "f2", "f4", "f5",
        "Andy", "Annie", "Michael", "steph",
    ),
    "test": ("m3", "f3", "Denis"),
}  # fmt: skip

SENTENCES = (
    "turn the {room} {device} {state}",
    "turn {state} the {room} {device}",
    "set a timer for {number} minutes",
    "set an alarm for {number} {minutes}",
    "{move} the {room} {opening}",
    "{control} the {sound} please",
    "what {question}",
)
SLOTS = {
    "room": ("kitchen", "bedroom", "garage"),
    "device": ("light", "fan", "heater"),
    "state": ("on", "off"),
    "number": ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    "minutes": ("fifteen", "thirty"),
    "move": ("open", "close"),
    "opening": ("door", "window"),
    "control": ("play", "stop"),
    "sound": ("music", "news"),
    "question": ("time is it", "is the weather"),
}

README = """\
This speech is synthetic: espeak-ng reads voice commands in 14 training voices and 3 test voices.
`python scripts/make_demo_corpus.py` makes it, with varied pitch and speed and a little noise.
The lexicon holds espeak-ng's own phonemes. Error rates here say nothing about real speech.
"""


def espeak(variant: str, *arguments: str) -> bytes:
    return subprocess.check_output(["espeak-ng", "-v", f"en-us+{variant}", *arguments])


def speak(text: str, variant: str, pitch: int, speed: int) -> Floats:
    wave = espeak(variant, "-z", "-p", str(pitch), "-s", str(speed), "--stdout", text)
    samples, rate = soundfile.read(io.BytesIO(wave), dtype="float32")
    resampled: Floats = soxr.resample(np.trim_zeros(samples), rate, SAMPLE_RATE)
    return resampled


def record(variant: str, path: Path) -> list[tuple[float, float, str]]:
    """Write one voice's commands to one file, and return the start, end and text of each."""
    rng = random.Random(variant)
    pitch, speed = rng.randint(35, 65), rng.randint(155, 185)
    clips: list[Floats] = []
    segments, position = [], 0
    while position < SECONDS_PER_VOICE * SAMPLE_RATE:
        choices = {slot: rng.choice(words) for slot, words in SLOTS.items()}
        text = SENTENCES[len(clips) % len(SENTENCES)].format(**choices)
        speech = speak(text, variant, pitch + rng.randint(-8, 8), speed + rng.randint(-15, 15))
        before, after = (round(rng.uniform(0.1, 0.2) * SAMPLE_RATE) for _ in range(2))
        after += -(before + len(speech) + after) % (SAMPLE_RATE // 100)
        clips.append(np.pad(speech, (before, after)))
        segments.append((position / SAMPLE_RATE, (position + len(clips[-1])) / SAMPLE_RATE, text))
        position += len(clips[-1])
    samples = np.concatenate(clips)
    samples *= rng.uniform(0.4, 0.7) / np.abs(samples).max()
    samples += np.random.default_rng(rng.getrandbits(32)).normal(0, 0.001, len(samples))
    soundfile.write(path, samples, SAMPLE_RATE, "OPUS", format="OGG", compression_level=COMPRESSION)
    return segments


def phonemes(text: str) -> list[str]:
    """Each word's phones, without stress. espeak-ng runs a few short words together."""
    spoken = re.sub("[ˈˌ]", "", espeak("m1", "-q", "--ipa", "--sep=_", text).decode())
    return [" ".join(word.replace("_", " ").split()) for word in spoken.split()]


def lexicon(texts: set[str]) -> list[str]:
    """A line for each way in which a word is said in these sentences, or else alone."""
    ways: dict[str, set[str]] = defaultdict(set)
    for text in texts:
        if len(words := text.split()) == len(spoken := phonemes(text)):
            for word, phones in zip(words, spoken, strict=True):
                ways[word].add(phones)
    vocabulary = sorted({word for text in texts for word in text.split()})
    return [f"{word} {way}" for word in vocabulary for way in sorted(ways[word] or phonemes(word))]


def write_lines(path: Path, lines: list[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def main(folder: Path) -> None:
    (folder / "audio").mkdir(parents=True, exist_ok=True)
    texts = set()
    for split, variants in VOICES.items():
        rows = ["id\taudio\tstart\tend\tspeaker\ttext"]
        for variant in variants:
            speaker = variant.lower()
            audio = f"audio/{speaker}.opus"
            for number, (start, end, text) in enumerate(record(variant, folder / audio), 1):
                rows.append(f"{speaker}-{number:02}\t{audio}\t{start}\t{end}\t{speaker}\t{text}")
                texts.add(text)
        write_lines(folder / f"{split}.tsv", rows)
    write_lines(folder / "lexicon.txt", lexicon(texts))
    write_lines(folder / "README.md", README.splitlines())


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else FOLDER)
