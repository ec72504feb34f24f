"""Pretrained speech models, through the transformers library."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from senone.interfaces import Options, Registration
from senone.plugins import hookimpl


class EncoderOptions(Options):
    model: str = "facebook/wav2vec2-base-960h"
    """A name on the Hugging Face hub: wav2vec 2.0, XLS-R, MMS, HuBERT, data2vec or WavLM."""
    folder: Path | None = None
    """A checkpoint's folder, in place of that."""
    layers: int = Field(8, ge=1, le=128)
    """How many of its Transformer layers are used. The top ones suit its own language best."""
    tuned: int = Field(0, ge=0)
    """How many of those, from the top, are trained with the network. The rest run only once."""
    lr_scale: float = Field(0.05, gt=0, le=1)
    """Their learning rate, as a share of the optimizer's."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.tuned > self.layers:
            raise ValueError(f"Only {self.layers} layers are used, so no more can be tuned")
        return self


@hookimpl
def senone_components() -> list[Registration]:
    return [
        Registration(
            "source", "hf", "CTC checkpoints, by their name on the hub or their folder",
            "senone_huggingface.source:Checkpoints",
        ),
        Registration(
            "frontend", "huggingface", "A pretrained encoder, frozen or fine-tuned",
            "senone_huggingface.encoder:PretrainedEncoder", EncoderOptions,
        ),
    ]  # fmt: skip
