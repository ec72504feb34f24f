"""Senone: a plugin-based speech recognition framework."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from senone.comparison import compare
    from senone.confidence.command import calibrate
    from senone.corpus.reading import read_corpus
    from senone.errors import SenoneError
    from senone.interfaces import Hypothesis, Word
    from senone.recognition.recognizer import Recognizer
    from senone.recognition.scores import ScoreDecoder
    from senone.recognition.window import Failure
    from senone.reporting.page import report
    from senone.review.queue import ReviewQueue
    from senone.training.pipeline import train
    from senone.tuning.command import tune

__all__ = [
    "Failure",
    "Hypothesis",
    "Recognizer",
    "ReviewQueue",
    "ScoreDecoder",
    "SenoneError",
    "Word",
    "calibrate",
    "compare",
    "read_corpus",
    "report",
    "train",
    "tune",
]

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "Failure": "recognition.window",
    "Hypothesis": "interfaces",
    "Recognizer": "recognition.recognizer",
    "ReviewQueue": "review.queue",
    "ScoreDecoder": "recognition.scores",
    "SenoneError": "errors",
    "Word": "interfaces",
    "calibrate": "confidence.command",
    "compare": "comparison",
    "read_corpus": "corpus.reading",
    "report": "reporting.page",
    "train": "training.pipeline",
    "tune": "tuning.command",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'senone' has no attribute {name!r}")
    return getattr(import_module(f"senone.{_HOMES[name]}"), name)
