"""A review queue, whose answers are its transcripts."""

from pathlib import Path

from senone.interfaces import Layout, ReadOptions, Utterance
from senone.review.queue import ReviewQueue


class Reviewed(Layout):
    priority = 100

    def recognizes(self, path: Path) -> bool:
        return ReviewQueue.recognizes(path)

    def read(self, path: Path, options: ReadOptions) -> list[Utterance]:
        return ReviewQueue(path, create=False).utterances()
