"""What the two decoders have in common."""

from torch import Tensor, nn

from senone.neural.layers import Padding

Tensors = tuple[Tensor, ...]
"""Each has a row for every sequence."""


class AttendingDecoder(nn.Module):
    def remember(self, encoded: Tensor, padding: Padding) -> Tensors:
        """All that it needs of the frames."""
        raise NotImplementedError

    def forward(
        self, memory: Tensors, inputs: Tensor, state: Tensors = ()
    ) -> tuple[Tensor, Tensor, Tensors]:
        """For `inputs`, (rows, steps), that follow a state: the logits (rows, steps, labels), the
        last step's attention (rows, time), and the new state."""
        raise NotImplementedError


def padding_bias(padding: Padding) -> Tensor:
    """(batch, time), to add to attention's energies."""
    return padding.mask[..., 0].float().log()
