"""Every path of a tiny model, one by one."""

import itertools

import numpy as np
import torch

from networks import PHONES, make, network, packed, task, utterances
from senone.hmm.alignment import even_alignment
from senone.interfaces import BEGINS_WORD, ENDS_WORD, EPSILON, POSITIONS, Batch, Epoch, Tally

BLOCK = {"use": "dnn", "size": 6, "layers": 1, "window": 3, "dropout": 0, "activation": "tanh"}
LABELS = range(1, len(PHONES))


def graph_paths(graph, frames, state=0):
    """(inputs, cost) of each path that consumes so many frames."""
    if not frames and graph.final[state] < np.inf:
        yield (), float(graph.final[state])
    for symbol, _, cost, target in graph.arcs[
        graph.bounds[2 * state] : graph.bounds[2 * state + 2]
    ].tolist():
        taken = () if symbol == EPSILON else (symbol,)
        if len(taken) <= frames:
            for rest, more in graph_paths(graph, frames - len(taken), target):
                yield (*taken, *rest), cost + more


def segmentations(frames, longest, labels):
    """Lists of (start, length, label). Label 0, the pause, lasts one frame."""
    if not frames:
        yield []
    for length, label in itertools.product(range(1, min(longest, frames) + 1), range(labels)):
        if label or length == 1:
            for before in segmentations(frames - length, longest, labels):
                yield [*before, (frames - length, length, label)]


def sequences(most, labels=LABELS):
    return [own for count in range(most + 1) for own in itertools.product(labels, repeat=count)]


def log_sum(terms):
    return torch.stack([*terms]).logsumexp(0)


def one_word(labels):
    placed = np.array(labels, np.int32) * POSITIONS
    placed[:1] += BEGINS_WORD
    placed[-1:] += ENDS_WORD
    return placed


def case(use, labels, lengths, facts=None, sharpness=3, **options):
    """A model with that loss's head, the loss, and a batch. Each transcript is one word."""
    model, loss = network(BLOCK), make("loss", use, **options)
    loss.prepare(model, task(**facts or {}))
    chance = torch.Generator().manual_seed(0)
    for weight in model.weights.parameters():
        weight.data += sharpness / 10 * torch.randn(weight.shape, generator=chance)
    states = model.head.units.states
    alignments = [
        even_alignment(one_word(own), n, states) for own, n in zip(labels, lengths, strict=True)
    ]
    return model, loss, Batch(*packed(utterances(*lengths)), alignments, [None] * len(lengths))


def alone(model, batch):
    """The network's output for each utterance by itself, with gradients."""
    parts = np.split(batch.features, batch.lengths.cumsum()[:-1])
    return [model.encoder.encode(features) for features in parts]


def assert_matches(model, loss, batch, expected, tolerance=1e-4):
    """The loss's value and its gradient, against a total that autograd can follow."""
    weights, tally = [*model.weights.parameters()], Tally({})
    slopes = torch.autograd.grad(expected, weights, allow_unused=True, materialize_grads=True)
    loss.add(model, Epoch(), batch, tally)
    np.testing.assert_allclose(tally.objective, expected.item(), atol=10 * tolerance)
    assert max(slope.abs().max() for slope in slopes) > 100 * tolerance
    for weight, slope in zip(weights, slopes, strict=True):
        found = torch.zeros_like(weight) if weight.grad is None else -tally.count * weight.grad
        np.testing.assert_allclose(found, slope, atol=10 * tolerance)
