"""The queue: one SQLite file with the audio, the guesses, and every answer that was given."""

import hashlib
import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from senone.corpus.audio import conform, probe, read_blocks
from senone.corpus.reading import whole_file
from senone.errors import SenoneError
from senone.files import replacing
from senone.interfaces import Audio, Hypothesis, Place, Utterance
from senone.language.text import Normalizer, TextOptions

from .clips import HIGHEST_RATE, Clip, clips_of

APPLICATION, VERSION = int.from_bytes(b"SenQ"), 1
SQLITE_MAGIC = b"SQLite format 3\0"
LEASE_SECONDS, PATIENCE_SECONDS = 120, 30
LONGEST_ANSWER = 10_000
SCHEMA = (
    """CREATE TABLE items (
        number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, hash TEXT NOT NULL UNIQUE,
        speaker TEXT, session TEXT, text TEXT NOT NULL, confidence REAL NOT NULL,
        words TEXT NOT NULL, alternatives TEXT NOT NULL,
        answer INTEGER, holder TEXT, held_until REAL NOT NULL DEFAULT 0)""",
    "CREATE INDEX waiting ON items (answer, confidence)",
    "CREATE TABLE clips (item INTEGER PRIMARY KEY REFERENCES items, flac BLOB NOT NULL)",
    """CREATE TABLE answers (
        number INTEGER PRIMARY KEY, item INTEGER NOT NULL REFERENCES items,
        reviewer TEXT NOT NULL, text TEXT, time REAL NOT NULL)""",
    f"PRAGMA application_id = {APPLICATION}",
    f"PRAGMA user_version = {VERSION}",
)
ITEMS = """SELECT items.number, name, speaker, session, items.text, confidence, words, alternatives,
    answer, answers.text, hash FROM items LEFT JOIN answers ON answers.number = answer"""


@dataclass(frozen=True)
class Item:
    number: int
    name: str
    speaker: str | None
    session: str | None
    text: str
    confidence: float
    words: list[tuple[str, float]]
    alternatives: list[str]
    answer_number: int | None
    """Of the answer that stands; None while it waits for one."""
    answer: str | None
    """None also for audio that the reviewer could not use."""
    hash: str


class ReviewQueue:
    """Each call is a transaction of its own, so threads and processes may share the file."""

    def __init__(self, path: str | os.PathLike[str], create: bool = True) -> None:
        self.path = Path(path)
        if not (create or self.path.is_file()):
            message = "There is no such queue. `senone decode --queue` makes one."
            raise SenoneError(message, Place(self.path))
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._opened(writes=create) as database:
            (application,), (version,), (pages,) = (
                database.execute(f"PRAGMA {name}").fetchone()
                for name in ("application_id", "user_version", "schema_version")
            )
            if create and not (application or pages):
                for statement in SCHEMA:
                    database.execute(statement)
            elif application != APPLICATION:
                raise SenoneError("This is not a review queue.", Place(self.path))
            elif version > VERSION:
                raise SenoneError("A newer Senone made this queue. Upgrade.", Place(self.path))

    @staticmethod
    def recognizes(path: Path) -> bool:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            header = file.read(72)
        return header.startswith(SQLITE_MAGIC) and int.from_bytes(header[68:]) == APPLICATION

    def add(
        self,
        result: Hypothesis,
        audio: Utterance | str | os.PathLike[str] | ArrayLike,
        sample_rate: int | None = None,
    ) -> int:
        """Copy in what was transcribed, unless it is there. Returns how many clips are new."""
        audio = whole_file(Path(audio)) if isinstance(audio, str | os.PathLike) else audio
        normalizer = Normalizer(TextOptions(spaces=result.text.count(" ") >= len(result.words) - 1))
        if isinstance(audio, Utterance):
            rate = min(probe(audio.audio).sample_rate, HIGHEST_RATE)
            given = read_blocks(audio.audio, rate), rate, audio.audio.start, normalizer
            return sum(self._add(c, audio.speaker, audio.session) for c in clips_of(result, *given))
        if sample_rate is None:
            raise SenoneError("Give the rate of these samples, as in sample_rate=16000.")
        samples = conform(audio, sample_rate, rate := min(sample_rate, HIGHEST_RATE))
        return sum(
            self._add(c, None, None) for c in clips_of(result, [samples], rate, 0, normalizer)
        )

    def items(self) -> list[Item]:
        with self._opened() as database:
            return [*map(_item, database.execute(f"{ITEMS} ORDER BY items.number"))]

    def item(self, number: int) -> Item:
        with self._opened() as database:
            return self._one(database, number)

    def counts(self) -> tuple[int, int]:
        """How many are answered, and of how many."""
        with self._opened() as database:
            done, total = database.execute("SELECT count(answer), count(*) FROM items").fetchone()
        return done, total

    def flac(self, number: int) -> bytes:
        with self._opened() as database:
            self._one(database, number)
            (found,) = database.execute(
                "SELECT flac FROM clips WHERE item = ?", [number]
            ).fetchone()
        return bytes(found)

    def take(self, reviewer: str, passed: tuple[int, ...] = ()) -> Item | None:
        """The least confident that waits, is not `passed`, and that nobody else is looking at."""
        waiting, now = "answer IS NULL AND", time.time()
        release = f"UPDATE items SET held_until = 0 WHERE {waiting} holder = ?"
        free = f"SELECT number FROM items WHERE {waiting} held_until < ? ORDER BY confidence"
        with self._opened(writes=True) as database:
            database.execute(release, [reviewer])
            rows = database.execute(f"{free} LIMIT ?", [now, len(passed) + 1])
            numbers = [number for (number,) in rows]
            if (number := next((n for n in numbers if n not in passed), None)) is None:
                return None
            lease = reviewer, now + LEASE_SECONDS, number
            database.execute("UPDATE items SET holder = ?, held_until = ? WHERE number = ?", lease)
            return self._one(database, number)

    def answer(
        self, number: int, text: str | None, reviewer: str = "", replaces: int | None = None
    ) -> bool:
        """With None, the audio is of no use. Every answer is kept. Returns whether this one stands,
        which it does unless the item has a different one whose number is not `replaces`."""
        if len(text or "") > LONGEST_ANSWER:
            raise SenoneError(f"An answer may have {LONGEST_ANSWER:,} characters.")
        text = text and _storable(" ".join(text.split()))
        with self._opened(writes=True) as database:
            item = self._one(database, number)
            row = (number, _storable(reviewer), text, time.time())
            own = database.execute("INSERT INTO answers VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
            if stands := item.answer_number in (None, replaces) or item.answer == text:
                database.execute("UPDATE items SET answer = ? WHERE number = ?", (own, number))
        return stands

    def utterances(self) -> list[Utterance]:
        """Those that have a transcript. Their audio is laid out in a folder beside the queue."""
        return [
            Utterance(
                one.name,
                Audio(self.laid_out(one)),
                one.answer,
                one.speaker,
                Place(self.path),
                one.session,
            )
            for one in self.items()
            if one.answer is not None
        ]

    def laid_out(self, item: Item) -> Path:
        name = hashlib.sha256(item.hash.encode()).hexdigest()[:20]  # A queue is data, not a path.
        path = self.path.absolute().with_name(f"{self.path.name}.audio") / f"{name}.flac"
        if not path.is_file():
            with replacing(path) as scratch:
                scratch.write_bytes(self.flac(item.number))
        return path

    def _add(self, clip: Clip, speaker: str | None, session: str | None) -> bool:
        key, name = hashlib.sha256(clip.flac).hexdigest(), _storable(clip.name)
        with self._opened(writes=True) as database:
            if database.execute("SELECT 1 FROM items WHERE hash = ?", [key]).fetchone():
                return False
            if (
                not name
                or database.execute("SELECT 1 FROM items WHERE name = ?", [name]).fetchone()
            ):
                name = f"{name}~{key[:12]}".lstrip("~")
            voice = (own and _storable(own) for own in (speaker, session))
            guess = (
                clip.text,
                clip.confidence,
                json.dumps(clip.words),
                json.dumps(clip.alternatives),
            )
            number = database.execute(
                "INSERT INTO items VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, 0)",
                (name, key, *voice, *guess),
            ).lastrowid
            database.execute("INSERT INTO clips VALUES (?, ?)", (number, clip.flac))
        return True

    def _one(self, database: sqlite3.Connection, number: int) -> Item:
        if row := database.execute(f"{ITEMS} WHERE items.number = ?", [number]).fetchone():
            return _item(row)
        raise SenoneError(f"There is no item {number}.", Place(self.path))

    @contextmanager
    def _opened(self, writes: bool = False) -> Iterator[sqlite3.Connection]:
        """SQLite's default journal leaves one file, and has synced it when a commit returns."""
        try:
            with closing(sqlite3.connect(self.path, PATIENCE_SECONDS, isolation_level=None)) as own:
                own.execute("PRAGMA trusted_schema = OFF")
                own.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                yield own
                own.execute("COMMIT")
        except (sqlite3.Error, ValueError, TypeError) as error:  # The others are of damaged rows.
            raise SenoneError(f"Cannot use this as a queue: {error}.", Place(self.path)) from None


def _item(row: tuple[Any, ...]) -> Item:
    cells = [*row[:6], json.loads(row[6]), json.loads(row[7]), *row[8:]]
    return Item(*cells)


def _storable(text: str) -> str:
    """A file's name need not be Unicode."""
    return text.encode(errors="backslashreplace").decode()
