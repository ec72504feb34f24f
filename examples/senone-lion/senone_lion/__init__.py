from pydantic import Field

from senone.neural.options import DescentOptions, optimizer_registration
from senone.plugins import hookimpl

SENONE_INTERFACE = 1


class LionOptions(DescentOptions):
    lr: float = Field(0.001, gt=0)
    """The highest learning rate. Every weight moves by so much in each step."""


@hookimpl
def senone_components():
    summary = "Steps by the sign of the momentum"
    return [optimizer_registration("lion", summary, "senone_lion.optimizer:Lion", LionOptions)]
