"""The M step: new mixtures, transitions, transforms or a new tree from an epoch's statistics."""

from dataclasses import replace

import numpy as np

from senone.hmm.tree import estimate_loops, monophone_tree, tied_outputs, triphone_contexts
from senone.hmm.tying import grow_tree
from senone.interfaces import AnyModel, Array, Epoch, Optimizer, Progress, Tally

from . import EmOptions, transforms
from .mixtures import Mixtures
from .model import Gmm
from .schedule import HMM_STATES, GmmEpoch

LEAF_FRAMES = 60
FEWEST_FRAMES = 3.0
VARIANCE_FLOOR = 0.01
OCCUPANCY_POWER = 0.3
SPLIT_DISTANCE = 0.2


class ExpectationMaximization(Optimizer[EmOptions]):
    cadence = "epoch"

    def update(self, model: AnyModel, epoch: Epoch, tally: Tally, progress: Progress) -> None:
        assert isinstance(model, Gmm) and isinstance(epoch, GmmEpoch)
        sums = tally.sums
        if epoch.estimate == "lda":  # A tree follows, which makes mixtures of the new size.
            size = model.options.lda_size
            model.projection = transforms.lda(sums["classes"], sums["scatter"], size)
        elif epoch.estimate == "tree":
            self._tie(model, sums["triphones"], sums["visits"], epoch.size)
        elif epoch.unadapted:
            owners = model.in_training(epoch).owners
            model.unadapted = estimate(owners, sums["gaussians"], self.options.variance_prior)
        else:
            old = model.mixtures
            self._estimate(model, old.owners, sums["gaussians"], sums["visits"])
            if epoch.estimate == "mllt":
                _rotate(model, transforms.mllt(sums["gaussians"], sums["scatter"], old))
            model.mixtures = split(model.mixtures, epoch.size, self.options.min_frames)

    def _tie(self, model: Gmm, rows: Array, visits: Array, leaves: int) -> None:
        phones = len(model.units.phones)
        contexts = triphone_contexts(model.triphones, phones)
        tree = monophone_tree(phones, HMM_STATES)
        if leaves > tree.roots.size:
            by_state = rows.reshape(len(contexts), HMM_STATES, -1)
            tree = grow_tree(contexts, by_state, phones, leaves, LEAF_FRAMES)
        contexts[:, 1:] = tree.classes[contexts[:, 1:]]
        outputs, count = tied_outputs(tree, contexts).ravel(), tree.roots.size + len(tree.nodes)
        sums = np.zeros((count, rows.shape[1]))
        np.add.at(sums, outputs, rows)
        model.units = replace(model.units, tree=tree)
        self._estimate(model, np.arange(count), sums, np.bincount(outputs, visits, count))

    def _estimate(self, model: Gmm, owners: Array, sums: Array, visits: Array) -> None:
        model.mixtures = estimate(owners, sums, self.options.variance_prior)
        frames = np.bincount(owners, sums[:, -1])
        model.units = replace(model.units, loops=estimate_loops(frames, visits))


def estimate(owners: Array, sums: Array, variance_prior: float) -> Mixtures:
    """From each Gaussian's sums of [x, x * x, 1]. One with too few frames is dropped, but a
    state that was never heard keeps one, as wide as all the speech."""
    overall = sums.sum(axis=0) / sums[:, -1].sum()
    starts = np.searchsorted(owners, np.arange(owners[-1] + 1))
    kept = sums[:, -1] >= FEWEST_FRAMES
    kept[np.lexsort((-sums[:, -1], owners))[starts]] = True
    owners, sums = owners[kept], sums[kept]
    unheard = sums[:, -1] < FEWEST_FRAMES
    sums[unheard] += overall
    counts = sums[:, -1:]
    means, squares = np.split(sums[:, :-1] / counts, 2, axis=1)
    variances = np.maximum(squares - means**2, 0)
    typical = (counts * variances).sum(axis=0) / counts.sum()
    smoothed = (counts * variances + variance_prior * typical) / (counts + variance_prior)
    variances[~unheard] = smoothed[~unheard]
    variances = np.maximum(variances, VARIANCE_FLOOR * typical + 1e-6)
    first = np.searchsorted(owners, np.arange(len(starts) + 1)).astype(np.int32)
    return Mixtures(first, *(x.astype(np.float32) for x in (counts[:, 0], means, variances)))


def split(mixtures: Mixtures, total: int, min_frames: float) -> Mixtures:
    """Split each state's heaviest Gaussians in two, towards `total` in all.

    A state's share grows as a small power of its frames, so that silence does not take them all.
    """
    sizes = np.diff(mixtures.first)
    if total <= sizes.sum():
        return mixtures
    frames = np.add.reduceat(mixtures.counts, mixtures.first[:-1])
    shares = frames**OCCUPANCY_POWER
    wanted = np.minimum(np.round(total * shares / shares.sum()), frames // min_frames)
    by_weight = np.lexsort((-mixtures.counts, mixtures.owners))
    ranks = np.arange(len(by_weight)) - mixtures.first[mixtures.owners]
    copies = np.ones(len(by_weight), np.int32)
    copies[by_weight[ranks < (wanted - sizes)[mixtures.owners]]] = 2
    copies[mixtures.counts < min_frames] = 1
    parts: list[Array] = [
        np.repeat(values, copies, axis=0)
        for values in (mixtures.counts / copies, mixtures.means, mixtures.variances)
    ]
    counts, means, variances = parts
    starts = np.concatenate([[0], np.cumsum(copies)])
    twins = starts[:-1][copies == 2]
    signs = np.random.default_rng(len(counts)).choice([-1, 1], (len(twins), means.shape[1]))
    nudge = SPLIT_DISTANCE * signs * np.sqrt(variances[twins])
    means[twins] += nudge
    means[twins + 1] -= nudge
    return Mixtures(starts[mixtures.first].astype(np.int32), counts.astype("f4"), means, variances)


def _rotate(model: Gmm, rotation: Array) -> None:
    """The variances are kept: MLLT was estimated to fit them."""
    model.projection = model.projection @ rotation.T
    model.mixtures = replace(model.mixtures, means=model.mixtures.means @ rotation.T)
