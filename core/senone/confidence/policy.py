"""A calibration with the threshold that was found for it, and the setup that both hold for."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from senone.interfaces import Options

from .calibration import Calibration


class Setup(Options):
    model: str = ""
    """A hash of the model, its own words and its weights."""
    files: dict[str, str] = {}  # noqa: RUF012
    """The hash of each file that was given, such as a grammar."""
    decoder: dict[str, Any] = {}  # noqa: RUF012
    closed: bool | None = None

    def holds_for(self, other: "Setup") -> bool:
        """The other may have options that were added to its decoder since."""
        is_alike = all(other.decoder.get(name, x) == x for name, x in self.decoder.items())
        ours, theirs = ((own.model, own.files, own.closed) for own in (self, other))
        return is_alike and ours == theirs


class Policy(Options):
    calibration: Calibration = Calibration()
    threshold: float | None = Field(default=None, ge=0, le=1)
    """The least confidence that is accepted."""
    target: float | None = None
    """The accuracy that the threshold is for. None if it was set by hand."""
    setup: Setup = Setup()

    def stored(self) -> Mapping[str, Any]:
        return self.model_dump(mode="json")
