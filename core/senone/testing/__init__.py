"""Contract tests: what every component of a kind has to do. A plugin's tests call `check`."""

import pkgutil
from collections.abc import Callable
from typing import Any

from senone.errors import SenoneError, suggest
from senone.interfaces import GRADIENTS, NETWORK, Kind
from senone.plugins import installed

CONTRACTS = {
    "frontend": "senone.testing.frontends:check_frontend",
    "parallelizer": "senone.testing.statistics:check_parallelizer",
    "decoder": "senone.testing.decoders:check_decoder",
    **dict.fromkeys(("model", "loss", "optimizer"), "senone.testing.statistics:check_learner"),
    "augmentation": "senone.testing.augmentations:check_augmentation",
    "format": "senone.testing.formats:check_format",
    "layout": "senone.testing.readers:check_layout",
    "container": "senone.testing.readers:check_container",
    "source": "senone.testing.readers:check_source",
}
NETWORK_CONTRACTS = "senone.neural.contracts:check_{kind}"


def check(kind: Kind, name: str, **options: Any) -> None:
    """Try an installed component on small made-up inputs. An `AssertionError` names a fault."""
    if kind not in CONTRACTS:
        raise SenoneError(f'There is no contract for "{kind}". {suggest(kind, CONTRACTS)}')
    entry = installed().find(kind, name)
    registration = entry.registration
    is_neural = {NETWORK, GRADIENTS} & (registration.provides | registration.needs)
    contract = NETWORK_CONTRACTS.format(kind=kind) if is_neural else CONTRACTS[kind]
    run: Callable[..., None] = pkgutil.resolve_name(contract)  # So that only those need torch.
    run(lambda: entry.create(registration.options(**options)), registration)
