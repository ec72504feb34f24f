"""Reading a checkpoint without running any code from it, and running its network on samples."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from senone.errors import SenoneError
from senone.interfaces import Floats, Place
from senone.neural.hardware import inference

SHORTEST_SECONDS = 0.05
"""The convolutions need about half of this for one frame."""
TRAINING_ONLY = "masked_spec_embed"


def library() -> Any:
    try:
        import transformers
    except ImportError:
        raise SenoneError("Pretrained models need transformers: pip install transformers") from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def read(kind: str, part: str, name: str, **options: Any) -> Any:
    """With one of the library's classes, such as `AutoConfig`. `part` says what that reads."""
    loader, folder = getattr(library(), kind), Path(name).expanduser()
    if not folder.is_dir() and (not name or name.startswith((".", "/", "~")) or folder.exists()):
        raise SenoneError("There is no such folder.", Place(name))
    try:
        source = folder if folder.is_dir() else name
        return loader.from_pretrained(source, trust_remote_code=False, **options)
    except Exception as error:  # The library raises many kinds, and some of its clients' too.
        cause = str(error).strip().partition("\n")[0][:300] or type(error).__name__
        raise SenoneError(f"Cannot read this checkpoint's {part}: {cause}", Place(name)) from None


def read_network(kind: str, name: str) -> Any:
    network, report = read(kind, "weights", name, dtype=torch.float32, output_loading_info=True)
    if lacking := sorted(key for key in report["missing_keys"] if TRAINING_ONLY not in key):
        advice = " It can be a frontend, but has not been trained to transcribe." * any(
            "head" in key for key in lacking
        )
        raise SenoneError(f"This checkpoint lacks the weights {lacking[0]}.{advice}", Place(name))
    return network.eval()


def run(network: Any, extractor: Any, samples: Floats, size: int) -> Floats:
    """The first of its outputs, as (frames, size)."""
    if len(samples) < SHORTEST_SECONDS * extractor.sampling_rate:
        return np.zeros((0, size), np.float32)
    inputs = extractor(samples, sampling_rate=extractor.sampling_rate, return_tensors="pt")
    with inference():
        frames: Floats = network(**inputs)[0][0].numpy()
    return frames
