"""Small networks for tests, made without a spec."""

import numpy as np

from senone.interfaces import FILLERS, Task
from senone.neural.network import Network
from senone.plugins import installed

PHONES = (*FILLERS, "a", "b", "c")
SIZE = 10


def make(kind, use, **options):
    entry = installed().find(kind, use)
    return entry.create(entry.registration.options(**options))


def task(**facts):
    return Task(PHONES, SIZE, 100.0, 1000, [1000], **facts)


def network(*blocks, **facts):
    model = Network([make("model", **block) for block in blocks])
    model.plan(task(**facts))
    return model


def utterances(*lengths, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=(length, SIZE)).astype(np.float32) for length in lengths]


def packed(matrices):
    return np.concatenate(matrices), np.array([*map(len, matrices)], np.int32)
