"""Word and character error rates."""

from senone.scoring.edits import Counts, count_errors
from senone.scoring.rates import Reference, Score, UtteranceScore, score
from senone.scoring.transcripts import read_transcripts

__all__ = [
    "Counts",
    "Reference",
    "Score",
    "UtteranceScore",
    "count_errors",
    "read_transcripts",
    "score",
]
