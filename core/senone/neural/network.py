"""The acoustic model that a list of blocks makes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from senone.errors import SenoneError
from senone.hmm.tree import restore_units
from senone.interfaces import (
    AcousticModel,
    Alignment,
    AnyModel,
    Array,
    Epoch,
    Floats,
    Options,
    Phase,
    State,
    Task,
)
from senone.plugins import installed
from senone.storage import nested, pack_strings, part_of, unpack_strings

from . import hardware, schedule
from .encoder import Encoder
from .head import FrameHead, NetworkHead
from .layers import Block, Layer
from .pretraining import PretrainingEpoch, pretrainable

FORMAT_2_RECIPES = {"ctc": ("ctc", "{}")}


class Network(AcousticModel[Options]):
    encoder: Encoder
    input_rate: float

    def __init__(self, blocks: Sequence[Block[Any]]) -> None:
        super().__init__(Options())
        self.blocks = self.own_blocks = blocks
        self.own_heads: dict[str, NetworkHead] = {}
        self.weights = nn.ModuleDict()
        """The encoder, the heads, and during pretraining a decoder for each layer."""
        self.tallied: list[torch.Tensor] = []
        """Sums that an optimizer gathers beside the gradients. Workers combine both alike."""
        self.device, self.mixed, self.threads, self.seed = torch.device("cpu"), False, 1, 0

    def start_with(self, blocks: Sequence[Any]) -> bool:
        self.blocks = [*blocks, *self.own_blocks]
        return True

    def plan(self, task: Task) -> Sequence[Phase]:
        self.device = hardware.choose_device(task.options, task.local_rank)
        self.threads, self.seed = task.threads, task.seed
        self.mixed = hardware.is_mixed(task.options, self.device)
        with self._seeded():
            self._build(task.input_size, task.frame_rate)
            layers, sizes = pretrainable(self.encoder), self.encoder.sizes
            for layer in layers if task.options.pretrain_epochs else ():
                self._add(f"decoder{layer}", nn.Linear(sizes[layer + 1], sizes[layer]))
        self.encoder.is_in_training = True
        self.encoder.normalize_like(task.sample)
        if isinstance(task.retrained, Network):
            self._restore_heads(task.retrained.state())
        return schedule.plan(task, layers)

    def add_head(self, name: str, make: Callable[[Encoder], NetworkHead]) -> None:
        with self._seeded():
            self.own_heads[name] = head = make(self.encoder)
        self._add(f"head_{name}", head.module)

    @property
    def heads(self) -> Mapping[str, NetworkHead]:
        return self.own_heads

    @property
    def frame_rate(self) -> float:
        """Of the heads."""
        return self.input_rate / self.encoder.strides[-1]

    def begin(self, epoch: Epoch, alignments: Sequence[Alignment]) -> None:
        if not isinstance(epoch, PretrainingEpoch):
            self._drop_decoders()

    def finish(self) -> None:
        self.device, self.encoder.is_in_training = torch.device("cpu"), False
        self.weights.to(self.device)

    @contextmanager
    def computing(self, seed: int | None) -> Iterator[None]:
        """For a batch: with gradients and dropout if it has a seed."""
        hardware.use_threads(self.threads)
        if seed is not None:
            index = self.device.index or 0
            on_gpu = self.device.type == "cuda"
            (
                torch.cuda.default_generators[index] if on_gpu else torch.default_generator
            ).manual_seed(seed)
        self.weights.train(seed is not None)
        try:
            with (
                torch.set_grad_enabled(seed is not None),
                torch.autocast(self.device.type, torch.bfloat16, self.mixed),
            ):
                yield
        finally:
            self.weights.eval()

    @property
    def feature_format(self) -> tuple[int, float]:
        return self.encoder.sizes[self._tap], self.input_rate / self.encoder.strides[self._tap]

    def features(self, features: Floats, adaptation: Array | None) -> Floats:
        with hardware.inference():
            return self.encoder.encode(features, self._tap).cpu().numpy()

    @property
    def _tap(self) -> int:
        """The depth of the last bottleneck, or else of the last layer."""
        stack = self.encoder.stack
        return max(
            (n for n, layer in enumerate(stack, 1) if layer.is_bottleneck), default=len(stack)
        )

    def take_weights(self, other: AnyModel) -> str | None:
        """The layers from the first on, as far as they are alike; and then the heads."""
        if not isinstance(other, Network):
            raise SenoneError("That model is no network. Try align_with.")
        own, theirs = self.encoder.stack, other.encoder.stack
        depth = 0
        while depth < min(len(own), len(theirs)) and _form(own[depth]) == _form(theirs[depth]):
            own[depth].load_state_dict(theirs[depth].state_dict())
            depth += 1
        is_whole = depth == len(own) == len(theirs)
        if not (is_whole or any([*layer.parameters()] for layer in own[:depth])):
            raise SenoneError("That network starts with other blocks. Give the same ones.")
        self.encoder.mean.copy_(other.encoder.mean)
        self.encoder.scale.copy_(other.encoder.scale)
        if not is_whole:
            return (
                f"Took the first {depth} of {len(own)} layers. The rest and the head start afresh."
            )
        kept = [
            name in other.heads and head.take_weights(other.heads[name])
            for name, head in self.heads.items()
        ]
        return (
            None
            if all(kept)
            else "Took every layer. The head has other units, so it starts afresh."
        )

    def describe(self) -> Mapping[str, int]:
        return {
            "parameters": sum(map(torch.numel, self.weights.parameters())),
            "outputs": self.head.units.outputs,
        }

    def state(self) -> State:
        weights = {
            name: tensor.cpu().numpy().copy() for name, tensor in self.weights.state_dict().items()
        }
        heads = {
            name: head.state() | {"recipe": pack_strings(head.recipe)}
            for name, head in self.heads.items()
        }
        own = {"input_rate": np.array(self.input_rate), "head_names": pack_strings(self.heads)}
        return own | nested(weights=weights, heads=nested(**heads))

    def restore(self, state: State, version: int) -> None:
        """In place, if it is built, since an optimizer may hold the weights."""
        weights = {name: torch.tensor(array) for name, array in part_of(state, "weights").items()}
        if not self.weights:
            with self._seeded():
                self._build(len(weights["encoder.mean"]), float(state["input_rate"]))
        self._restore_heads(state)
        if not any(name.startswith("decoder") for name in weights):
            self._drop_decoders()
        try:
            self.weights.load_state_dict(weights)
        except RuntimeError:
            raise ValueError("its weights do not fit its blocks") from None

    def _restore_heads(self, state: State) -> None:
        for name in unpack_strings(state["head_names"]):
            own = part_of(state, f"heads.{name}")
            if name not in self.heads:
                self.add_head(name, partial(_remade, name, own))
            self.heads[name].restore(own)

    def _build(self, size: int, rate: float) -> None:
        self.encoder, self.input_rate = Encoder(self.blocks, size), rate
        self._add("encoder", self.encoder)

    def _add(self, name: str, module: nn.Module) -> None:
        self.weights[name] = module.to(self.device).eval()

    def _drop_decoders(self) -> None:
        for name in [name for name in self.weights if name.startswith("decoder")]:
            del self.weights[name]

    @contextmanager
    def _seeded(self) -> Iterator[None]:
        """New weights are drawn on the CPU, so that they are the same for any device."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed ^ 0x5BD1E995 * bool(self.weights))
            yield


def _remade(name: str, state: State, encoder: Encoder) -> NetworkHead:
    """By the installed loss that made it."""
    given = encoder, restore_units(part_of(state, "units")), float(state["lm_weight"])
    recipe = unpack_strings(state["recipe"]) if "recipe" in state else FORMAT_2_RECIPES.get(name)
    if not recipe:
        return FrameHead(*given)
    entry = installed().find("loss", recipe[0])
    loss = entry.create(entry.registration.options.model_validate_json(recipe[1]))
    head: NetworkHead = loss.make_head(*given)
    head.recipe = recipe
    return head


def _form(layer: Layer) -> object:
    """All that gives weights their meaning. Dropout is no part of it."""
    shapes = {name: tensor.shape for name, tensor in layer.state_dict().items()}
    return repr(layer), layer.stride, layer.lookahead, shapes
