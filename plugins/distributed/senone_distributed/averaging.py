"""Parameter averaging (Povey et al., 2014), with Nesterov block momentum (Chen and Huo, 2016).

move = momentum · move + (mean of the workers' weights - where they started)
the next start = that mean + momentum · move
"""

from collections import deque
from collections.abc import Callable

import torch
from torch import Tensor

from senone.interfaces import AnyModel, State, Tally, Work

from . import AveragingOptions
from .synchronous import Synchronous, flattened, unflatten_into

MIXING_STEPS, MIXING_RATE = 15, 0.3


class Averaging(Synchronous[AveragingOptions]):
    def begin(self, model: AnyModel) -> None:
        super().begin(model)
        self.move: Tensor | None = None
        self.latest = deque[Tensor](maxlen=self.options.combine)

    def updates(self, batch_frames: int) -> int:
        return max(round(self.options.frames / batch_frames), 1)

    def advance(self, work: Work, update: Callable[[Tally, range], None], batches: range) -> Tally:
        if self.network is None:
            return super().advance(work, update, batches)
        weights, total, momentum = self.weights(), Tally({}), self.options.momentum
        start = flattened(weights)
        if self.options.scale_lr:
            self.dilution = min(self.team.size, len(batches)) * (1 - momentum)
        for number in batches[self.team.rank :: self.team.size]:
            update(tally := work(own := range(number, number + 1)), own)
            total.add(tally)
        self.average(self.floats(), total.count)
        self.latest.append(mean := flattened(weights))
        if momentum:
            self.move = mean - start + (0 if self.move is None else momentum * self.move.to(mean))
            unflatten_into(weights, mean + momentum * self.move)
        return self.total(total)

    def conclude(self, work: Work, batches: range) -> bool:
        """Gradient descent on the shares of the last averages, which start equal."""
        if self.network is None or len(self.latest) < 2:
            return False
        weights, models, size = self.weights(), torch.stack([*self.latest]), self.team.size
        logits = models.new_zeros(len(models), requires_grad=True)
        descent = torch.optim.Adam([logits], MIXING_RATE)
        for first in batches[: MIXING_STEPS * size : size]:
            unflatten_into(weights, logits.detach().softmax(0) @ models)
            self.combine(work, batches[first : first + size])
            slopes = flattened([torch.zeros_like(w) if w.grad is None else w.grad for w in weights])
            torch.autograd.backward(logits.softmax(0) @ ((models - models[-1]) @ slopes))
            descent.step()
            descent.zero_grad()
            self.network.weights.zero_grad()
        unflatten_into(weights, logits.detach().softmax(0) @ models)
        self.settle()
        return True

    def state(self) -> State:
        return {} if self.move is None else {"move": self.move.cpu().numpy()}

    def restore(self, state: State, version: int) -> None:
        self.move = torch.tensor(state["move"]) if state else None
