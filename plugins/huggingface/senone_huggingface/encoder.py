"""A pretrained encoder: its lower layers make features, and any upper ones join the network."""

import copy
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from senone.errors import SenoneError
from senone.interfaces import AnyComponent, Floats, Frontend, Place, State
from senone.neural.layers import Block, Layer, Padding
from senone.storage import nested, pack_strings, part_of, unpack_strings

from . import EncoderOptions, checkpoint

TUNABLE = ("wav2vec2", "hubert", "data2vec-audio", "unispeech", "unispeech-sat")
FAMILIES = (*TUNABLE, "wavlm")


class PretrainedEncoder(Frontend[EncoderOptions]):
    network: Any = None
    upper: Sequence[nn.Module] = ()

    def configure(self, corpus_rate: int) -> None:
        options, name = self.options, str(self.options.folder or self.options.model)
        if not options.folder and (name.startswith((".", "/", "~")) or Path(name).exists()):
            raise SenoneError(f"model is a name on the hub. For a folder, write folder: {name}")
        config = checkpoint.read("AutoConfig", "config.json", name)
        if config.model_type not in (known := TUNABLE if options.tuned else FAMILIES):
            what = "fine-tuned" if options.tuned else "a frontend"
            message = (
                f"A {config.model_type} model cannot be {what}. These can: {', '.join(known)}."
            )
            raise SenoneError(message, Place(name))
        if options.layers > config.num_hidden_layers:
            raise SenoneError(f"It has only {config.num_hidden_layers} layers.", Place(name))
        extractor = checkpoint.read("AutoFeatureExtractor", "preprocessor", name)
        self._adopt(checkpoint.read_network("AutoModel", name), extractor)

    @property
    def size(self) -> int:
        return int(self.network.config.hidden_size)

    @property
    def lookahead(self) -> None:
        return None

    def extract(self, samples: Floats) -> Floats:
        return checkpoint.run(self.network, self.extractor, samples, self.size, self.frame_rate)

    def extract_all(self, recordings: Sequence[Floats], device: str) -> Sequence[Floats]:
        return checkpoint.run_each(self.network, self.extract, recordings, device)

    def blocks(self) -> Sequence[AnyComponent]:
        return [UpperLayers(self)] if self.options.tuned else []

    def state(self) -> State:
        """All of the frozen part, so that a run needs no checkpoint."""
        config = self.network.config.to_dict() | {"num_hidden_layers": self.options.layers}
        listening = {
            name: getattr(self.extractor, name) for name in ("sampling_rate", "do_normalize")
        }
        weights = {
            name: x.cpu().numpy()
            for name, x in self.network.state_dict().items()
            if checkpoint.TRAINING_ONLY not in name
        }
        return {"form": pack_strings(map(json.dumps, (config, listening)))} | nested(
            weights=weights
        )

    def restore(self, state: State, version: int) -> None:
        if self.network is None:  # Else it was configured, and has the upper layers' weights.
            self._build(*map(json.loads, unpack_strings(state["form"])))
        weights = {name: torch.from_numpy(x) for name, x in part_of(state, "weights").items()}
        lacking = self.network.load_state_dict(weights, strict=False).missing_keys
        if any(checkpoint.TRAINING_ONLY not in name for name in lacking):
            raise ValueError("its encoder lacks weights")

    def _build(self, config: dict[str, Any], listening: dict[str, Any]) -> None:
        """Only plain sizes are taken, as other settings can make the library fetch and run code."""
        if config["model_type"] not in FAMILIES:
            raise ValueError("its encoder is of an unknown kind")
        library = checkpoint.library()
        plain = {
            key: value
            for key, value in config.items()
            if not (key.startswith("_") or "implementation" in key or isinstance(value, dict))
        }
        with torch.random.fork_rng(devices=[]):
            network = library.AutoModel.from_config(
                library.AutoConfig.for_model(**plain), trust_remote_code=False
            )
        self._adopt(network.eval(), library.Wav2Vec2FeatureExtractor(**listening))

    def _adopt(self, network: Any, extractor: Any) -> None:
        layers, frozen = network.encoder.layers, self.options.layers - self.options.tuned
        self.upper, network.encoder.layers = layers[frozen : self.options.layers], layers[:frozen]
        # That kind of norm follows the very last layer.
        if getattr(network.config, "do_stable_layer_norm", False):
            network.encoder.layer_norm = nn.Identity()
        network.adapter = None
        self.network, self.extractor, self.sample_rate = network, extractor, extractor.sampling_rate
        self.frame_rate = self.sample_rate / int(np.prod(network.config.conv_stride))


class UpperLayers(Block[EncoderOptions]):
    def __init__(self, encoder: PretrainedEncoder) -> None:
        super().__init__(encoder.options)
        self.encoder = encoder

    def layers(self, size: int) -> Iterator[Layer]:
        for number, layer in enumerate(self.encoder.upper, 1):
            yield Tuned(layer, size, self.options.lr_scale, is_last=number == self.options.tuned)


class Tuned(Layer):
    lookahead, is_pretrained = None, True

    def __init__(self, layer: nn.Module, size: int, lr_scale: float, is_last: bool) -> None:
        super().__init__()
        self.layer, self.size, self.lr_scale = copy.deepcopy(layer), size, lr_scale
        self.norm = nn.LayerNorm(size, elementwise_affine=False) if is_last else nn.Identity()

    def forward(self, frames: Tensor, padding: Padding) -> Tensor:
        barred = torch.where(padding.mask, 0, torch.finfo(torch.bfloat16).min).to(frames.dtype)
        mask = barred.view(len(frames), 1, 1, -1).expand(-1, -1, padding.time, -1)
        given = self.layer(frames, attention_mask=mask)
        return self.norm.forward(given[0] if isinstance(given, tuple) else given)
