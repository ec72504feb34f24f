"""What every component has: a registration, options and stored state."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict

from .arrays import State

Kind = Literal[
    "frontend", "model", "loss", "optimizer", "parallelizer", "decoder",
    "augmentation", "layout", "container", "format", "source",
]  # fmt: skip

# What a head offers and a decoder takes, for `Registration.provides` and `needs`.
FRAME_SCORES = "scores per frame"
"""Or per segment, by the frame where it starts."""
LABEL_SCORES = "scores for the next label"
BLANKS = "CTC's blanks"
NETWORK = "a neural network"
"""A model that provides this is a block: a spec may list several."""
GRADIENTS = "gradients"
ALIGNMENTS = "alignments"
"""A stage provides these if it has `align_with`, and may if it has `init_from`."""
TRAINED_HEADS = "a trained model"
"""A loss that needs this goes on training the heads of `init_from`, and supplies none."""


class Options(BaseModel):
    """A component's options. The docstring under each field is its help text."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
    )


@dataclass(frozen=True)
class Registration:
    """All that can be known of a component without importing its code."""

    kind: Kind
    name: str
    summary: str
    factory: str
    """`module:Class`, imported on first use."""
    options: type[Options] = Options
    provides: frozenset[str] = frozenset()
    needs: frozenset[str] = frozenset()
    """What other components of the same stage must provide."""
    defaults: Mapping[Kind, str] = field(default_factory=dict)
    """For a model or a loss: the components that a stage uses unless it names others."""


OptionsT = TypeVar("OptionsT", bound=Options)


class Component(Generic[OptionsT]):
    state_version: ClassVar[int] = 1

    def __init__(self, options: OptionsT) -> None:
        self.options = options

    def state(self) -> State:
        """Everything learnt, as plain arrays."""
        return {}

    def restore(self, state: State, version: int) -> None:
        """Take back what `state` gave under `version`, which is at most `state_version`."""


AnyComponent = Component[Any]
