"""Where a network runs, in what precision, and on how many threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from senone.errors import SenoneError
from senone.interfaces import TrainingOptions

USUAL_THREADS = torch.get_num_threads()


def choose_device(options: TrainingOptions, local_rank: int = 0) -> torch.device:
    """Unless one is named, the workers of a machine take its GPUs in turn."""
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    device = torch.device(
        ("cuda" if count else "cpu") if options.device == "auto" else options.device
    )
    if device.type == "cuda" and (device.index or 0) >= count:
        raise SenoneError(
            f"training.device is {options.device}, and PyTorch finds {count or 'no'} GPUs here."
            " Use auto or cpu."
        )
    if device.type == "cuda":
        device = torch.device("cuda", local_rank % count) if device.index is None else device
        torch.cuda.set_device(device)
    return device


def is_mixed(options: TrainingOptions, device: torch.device) -> bool:
    """bfloat16 has the range of float32, so gradients need no scaling."""
    if options.precision != "auto":
        return options.precision == "mixed"
    return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8


def use_threads(count: int) -> None:
    if torch.get_num_threads() != count:
        torch.set_num_threads(count)


@contextmanager
def inference() -> Iterator[None]:
    """On the calling thread alone: utterances are already shared among the cores, and so results
    do not depend on how many there are."""
    use_threads(1)
    try:
        with torch.inference_mode():
            yield
    finally:
        use_threads(USUAL_THREADS)
