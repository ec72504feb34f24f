"""A network's heads, and the one that scores each frame with a softmax."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from senone.hmm.tree import restore_units, units_state
from senone.interfaces import Array, Floats, FrameStream, Head, Ints, State, Units
from senone.storage import digest, nested, part_of
from senone.windowing import chained, framewise

from .encoder import Encoder
from .hardware import inference
from .layers import Padding, strided

CHUNK_FRAMES, PADDED_FRAMES = 1000, 100_000


class NetworkHead(Head):
    module: nn.Module
    """Its weights."""
    recipe: tuple[str, ...] = ()
    """The name of the loss that made it, and its options as JSON, by which it is made again."""

    def __init__(self, encoder: Encoder, units: Units, lm_weight: float) -> None:
        self.encoder, self.units, self.lm_weight = encoder, units, lm_weight

    def frames(self, feature_frames: Any) -> Any:
        return strided(feature_frames, self.encoder.strides[-1])

    def inferring(self) -> AbstractContextManager[None]:
        return inference()

    def encode(self, features: Floats) -> Floats:
        with inference():
            return self.encoder.encode(features).cpu().numpy()

    def score(
        self, features: Floats, adaptation: Array | None = None, outputs: Ints | None = None
    ) -> Iterator[Floats]:
        if len(features):
            with inference():
                scores = self.frame_scores(self.encoder.encode(features))
            yield scores if outputs is None else scores[:, outputs]

    def score_all(
        self,
        features: Sequence[Floats],
        adaptations: Sequence[Array | None],
        device: str,
        aligns: bool = False,
    ) -> Sequence[Any]:
        """The weights move to the device and stay there, unless they are being trained."""
        if not self.encoder.is_in_training:
            self.encoder.to(device)
            self.module.to(device)
        waiting = sorted(range(len(features)), key=lambda number: -len(features[number]))
        found: list[Any] = [np.zeros((0, self.units.outputs), np.float32)] * len(features)
        waiting = [number for number in waiting if len(features[number])]
        while waiting:
            count = max(PADDED_FRAMES // len(features[waiting[0]]), 1)
            numbers, waiting = waiting[:count], waiting[count:]
            own = [features[number] for number in numbers]
            with inference():
                given = self.encoder.forward(np.concatenate(own), np.array([*map(len, own)]))
                for number, scores in zip(numbers, self.batch_scores(*given), strict=True):
                    found[number] = scores
        return found

    def frame_scores(self, encoded: Tensor) -> Floats:
        """(frames, outputs) for one whole utterance, if it scores frames."""
        raise NotImplementedError

    def batch_scores(self, encoded: Tensor, padding: Padding) -> Sequence[Any]:
        rows = zip(encoded, padding.lengths.tolist(), strict=True)
        return [self.frame_scores(own[:length]) for own, length in rows]

    def padded(self, encoded: Sequence[Floats]) -> tuple[Tensor, Padding]:
        """What a scorer is given, as a loss would have it."""
        device = self.encoder.mean.device
        frames = nn.utils.rnn.pad_sequence([*map(torch.tensor, encoded)], batch_first=True)
        lengths = torch.tensor([*map(len, encoded)], device=device)
        return frames.to(device), Padding(lengths, frames.shape[1])

    def log_probabilities(
        self, encoded: Tensor, padding: Padding, labels: Sequence[Ints]
    ) -> Tensor:
        """(batch,): of each utterance's labels, if it scores labels."""
        raise NotImplementedError

    def take_weights(self, other: "NetworkHead") -> bool:
        """Returns whether any could be taken."""
        own, theirs = (head.module.state_dict() for head in (self, other))
        shapes = [{name: x.shape for name, x in weights.items()} for weights in (own, theirs)]
        if is_alike := shapes[0] == shapes[1] and self.units.phones == other.units.phones:
            self.module.load_state_dict(theirs)
        return is_alike

    def state(self) -> State:
        return {"lm_weight": np.array(self.lm_weight)} | nested(units=units_state(self.units))

    def restore(self, state: State) -> None:
        self.units = restore_units(part_of(state, "units"))


class FrameHead(NetworkHead):
    def __init__(self, encoder: Encoder, units: Units, lm_weight: float) -> None:
        super().__init__(encoder, units, lm_weight)
        self.module = self.linear = nn.Linear(encoder.sizes[-1], units.outputs)
        self.log_priors: Floats = np.zeros(units.outputs, np.float32)
        """Taken from the log posteriors, to give scaled likelihoods (Bourlard and Morgan, 1994)."""

    def count_priors(self, frames: Array, scale: float) -> None:
        """From how many frames each output has."""
        # Dividing by the tiny prior of an output that was never heard would make it win.
        counts = np.where(frames > 0, np.maximum(frames, 0.05 * np.median(frames)), frames.mean())
        self.log_priors, self.prior_scale = np.log(counts / counts.sum()).astype(np.float32), scale

    def log_softmax(self, encoded: Tensor) -> Tensor:
        return self.linear.forward(encoded).log_softmax(-1, dtype=torch.float32)

    def log_posteriors(self, features: Floats) -> Iterator[Floats]:
        with inference():
            encoded = self.encoder.encode(features)
        for start in range(0, len(encoded), CHUNK_FRAMES):
            with inference():
                scores = self.log_softmax(encoded[start : start + CHUNK_FRAMES])
            yield scores.cpu().numpy()

    def score(
        self, features: Floats, adaptation: Array | None = None, outputs: Ints | None = None
    ) -> Iterator[Floats]:
        columns = slice(None) if outputs is None else outputs
        for scores in self.log_posteriors(features):
            yield scores[:, columns] - self.prior_scale * self.log_priors[columns]

    def batch_scores(self, encoded: Tensor, padding: Padding) -> Sequence[Any]:
        scores = self.log_softmax(padding.real(encoded))
        scores -= scores.new_tensor(self.prior_scale * self.log_priors)
        return torch.split(scores, padding.lengths.tolist())

    def stream(self) -> FrameStream:
        def score(encoded: Floats) -> Floats:
            return np.asarray(self.log_softmax(torch.from_numpy(encoded)).numpy() - priors)

        def stream(features: Floats, is_last: bool) -> Floats:
            with inference():
                return scores(features, is_last)

        priors = self.prior_scale * self.log_priors
        scores = chained([self.encoder.stream(), framewise(score)])
        return stream

    def take_weights(self, other: NetworkHead) -> bool:
        """Those of the outputs that stand for the same thing."""
        if not isinstance(other, FrameHead):
            return False
        own, theirs = (_meanings(head.units) for head in (self, other))
        shared = [meaning for meaning in own if meaning in theirs]
        rows = [own[meaning] for meaning in shared]
        sources = [theirs[meaning] for meaning in shared]
        with torch.no_grad():
            for weights, old in zip(
                self.linear.parameters(), other.linear.parameters(), strict=True
            ):
                weights[rows] = old[sources].to(weights.device)
        return bool(shared)

    def state(self) -> State:
        own = {"log_priors": self.log_priors, "prior_scale": np.array(self.prior_scale)}
        return own | super().state()

    def restore(self, state: State) -> None:
        super().restore(state)
        self.log_priors = state["log_priors"]
        self.prior_scale = float(state.get("prior_scale", 1))  # Format 2 stored them scaled.


def _meanings(units: Units) -> dict[tuple[object, ...], int]:
    """Outputs by what they stand for. A state in context is known only under the same tree."""
    tree = units.tree
    if len(tree.nodes):
        same = digest(units.phones, tree.roots, tree.nodes, tree.questions)
        return {(same, output): output for output in range(units.outputs)}
    return {
        (units.topology, units.piece_scores is None, units.phones[phone], state): int(~root)
        for (phone, state), root in np.ndenumerate(tree.roots)
    }
