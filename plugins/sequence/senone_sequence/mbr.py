"""Minimum Bayes risk over n-best lists (Prabhavalkar et al., 2018).

    expected errors = Σ errors(y) · P(y) ^ scale / Σ P(y') ^ scale

P is the geometric mean over the heads, as it is in the search that makes the lists.
"""

from collections.abc import Sequence

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor

from senone.errors import SenoneError
from senone.hmm.tree import aligned_labels
from senone.interfaces import FILLERS, WORD_MARK, AnyModel, Batch, Ints, SearchSettings, Task, Units
from senone.neural.layers import Padding
from senone.neural.loss import NetworkLoss
from senone.neural.network import Network
from senone.plugins import installed

from . import MbrOptions

BEAM = 15.0


class Mbr(NetworkLoss[MbrOptions]):
    objective, accuracy = "minus the expected errors", "word accuracy"

    def prepare(self, model: AnyModel, task: Task) -> None:
        super().prepare(model, task)
        if not model.label_heads:
            raise SenoneError("mbr is for ctc, attention, transducer and scrf models.")
        self.has_spaces = all(word.startswith(WORD_MARK) for word in task.spellings)
        entry = installed().find("decoder", "beam")
        options = entry.registration.options.model_validate(
            {"size": self.options.nbest, "beam": BEAM}
        )
        self.decoder = entry.create(options)

    def total(self, network: Network, encoded: Tensor, padding: Padding, batch: Batch) -> Tensor:
        lists, errors, _ = self._lists(network, encoded, padding, batch)
        sizes, labels = [*map(len, lists)], [one for own in lists for one in own]
        owners = torch.as_tensor(np.repeat(np.arange(len(lists)), sizes), device=encoded.device)
        given = (
            encoded.index_select(0, owners),
            Padding(padding.lengths[owners], padding.time),
            labels,
        )
        heads = [network.heads[name] for name in network.label_heads]
        scores = torch.stack([head.log_probabilities(*given).double() for head in heads]).mean(0)
        chances = [own.softmax(0) for own in torch.split(self.options.scale * scores, sizes)]
        return -torch.cat(chances) @ scores.new_tensor([count for own in errors for count in own])

    def counts(
        self, network: Network, encoded: Tensor, padding: Padding, batch: Batch
    ) -> tuple[int, int]:
        _, errors, words = self._lists(network, encoded, padding, batch)
        return words - sum(own[0] for own in errors), words

    def _lists(
        self, network: Network, encoded: Tensor, padding: Padding, batch: Batch
    ) -> tuple[list[list[Ints]], list[list[int]], int]:
        """Each utterance's hypotheses, their errors, and the words of the transcripts in all."""
        heads, was_training = network.label_heads, network.weights.training
        frames = zip(encoded.detach().float().cpu().numpy(), padding.lengths.tolist(), strict=True)
        network.weights.eval()
        with torch.no_grad():
            found = self.decoder.search(heads, [own[:n] for own, n in frames], SearchSettings(1.0))
        network.weights.train(was_training)
        torch.clear_autocast_cache()  # Its copies of the weights have no gradient.
        lists = [[one.labels for one in own] for own in found]
        units = next(iter(heads.values())).units
        said = [self._words(own, units) for own in aligned_labels(batch.alignments, units.tree)]
        errors = [
            [Levenshtein.distance(self._words(labels, units), words) for labels in own]
            for own, words in zip(lists, said, strict=True)
        ]
        return lists, errors, sum(map(len, said))

    def _words(self, labels: Ints, units: Units) -> Sequence[object]:
        """Where labels do not mark words, each counts as one. Tags and unknown words count not."""
        spoken = labels[labels >= len(FILLERS)].tolist()
        if units.piece_scores is None or not self.has_spaces:
            return [*spoken]
        return [*filter(None, "".join(units.phones[label] for label in spoken).split(WORD_MARK))]
