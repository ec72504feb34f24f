"""Reading a checkpoint without running any code from it, and running its network on samples."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from senone.errors import SenoneError
from senone.interfaces import Floats, Place
from senone.neural.hardware import inference

SHORTEST_SECONDS = 0.05
"""The convolutions need about half of this for one frame."""
LONGEST_SECONDS, WINDOW_SECONDS, CONTEXT_SECONDS = 45, 24, 3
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
    # A config may otherwise name an implementation that the library would fetch and run.
    built_in = {"attn_implementation": None, "experts_implementation": None}
    network, report = read(
        kind, "weights", name, dtype=torch.float32, output_loading_info=True, **built_in
    )
    if lacking := sorted(key for key in report["missing_keys"] if TRAINING_ONLY not in key):
        advice = " It can be a frontend, but has not been trained to transcribe." * any(
            "head" in key for key in lacking
        )
        raise SenoneError(f"This checkpoint lacks the weights {lacking[0]}.{advice}", Place(name))
    return network.eval()


def run_each(
    network: Any, extract: Callable[[Floats], Floats], recordings: Sequence[Floats], device: str
) -> list[Floats]:
    """One at a time, since padding changes what some of these networks give."""
    network.to(device)
    return [*map(extract, recordings)]


def run(network: Any, extractor: Any, samples: Floats, size: int, frame_rate: float) -> Floats:
    """The first of its outputs, as (frames, size). A long input goes in overlapping windows, as the
    network would take gigabytes and has never heard the like."""
    rate = extractor.sampling_rate
    if len(samples) < SHORTEST_SECONDS * rate:
        return np.zeros((0, size), np.float32)
    if len(samples) <= LONGEST_SECONDS * rate:
        inputs = extractor(samples, sampling_rate=rate, return_tensors="pt").to(network.device)
        with inference():
            frames: Floats = network(**inputs)[0][0].cpu().numpy()
        return frames
    hop, parts = round(rate / frame_rate), []
    kept, context = (round(seconds * frame_rate) for seconds in (WINDOW_SECONDS, CONTEXT_SECONDS))
    for first in range(0, len(samples) // hop, kept):
        start = max(first - context, 0)
        window = samples[start * hop : (first + kept + context) * hop]
        parts.append(run(network, extractor, window, size, frame_rate)[first - start :][:kept])
    return np.concatenate(parts)
