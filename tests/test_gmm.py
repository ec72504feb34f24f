import itertools

import numpy as np
import pytest

from senone.hmm import tying
from senone.hmm.tree import tied_outputs
from senone.interfaces import FILLERS, POSITIONS, Task
from senone_gmm import GmmOptions, em, schedule, transforms
from senone_gmm.mixtures import Mixtures


def random_mixtures(rng, sizes, size=5):
    total = sum(sizes)
    parts = (
        rng.uniform(50, 200, total),
        rng.normal(0, 3, (total, size)),
        rng.uniform(0.3, 2, (total, size)),
    )
    return Mixtures(np.cumsum([0, *sizes], dtype=np.int32), *(x.astype(np.float32) for x in parts))


def joint_densities(mixtures, frames):
    """(frames, Gaussians): log weight plus log density, straight from the definition."""
    squares = (frames[:, None].astype(float) - mixtures.means) ** 2 / mixtures.variances
    weights = mixtures.counts / np.bincount(mixtures.owners, mixtures.counts)[mixtures.owners]
    return np.log(weights) - 0.5 * (squares + np.log(2 * np.pi * mixtures.variances)).sum(axis=2)


def draw(rng, mixtures, count):
    chosen = rng.choice(
        len(mixtures.counts), count, p=mixtures.counts / mixtures.counts.sum(dtype=float)
    )
    frames = rng.normal(mixtures.means[chosen], np.sqrt(mixtures.variances[chosen]))
    return frames.astype(np.float32), mixtures.owners[chosen].astype(np.int32)


def gather(mixtures, frames, outputs):
    sums = np.zeros(mixtures.coefficients.shape)
    blend = np.zeros((len(frames), sums.shape[1]), np.float32)
    return mixtures.accumulate(frames, outputs, sums, blend), sums, blend


@pytest.mark.parametrize("outputs", [None, np.array([7, 0, 399], np.int32)])
def test_scores_match_the_definition(outputs):
    rng = np.random.default_rng(0)
    mixtures = random_mixtures(rng, rng.integers(1, 9, 400))
    frames = rng.normal(0, 3, (401, 5)).astype(np.float32)
    expected = np.logaddexp.reduceat(joint_densities(mixtures, frames), mixtures.first[:-1], axis=1)
    found = np.concatenate([*mixtures.score(frames, outputs)])
    np.testing.assert_allclose(
        found, expected if outputs is None else expected[:, outputs], atol=1e-3
    )


def test_statistics_are_weighted_by_posteriors_within_the_aligned_state():
    rng = np.random.default_rng(1)
    mixtures = random_mixtures(rng, [3, 1, 4])
    frames, outputs = draw(rng, mixtures, 200)
    joint = np.where(
        mixtures.owners == outputs[:, None], joint_densities(mixtures, frames), -np.inf
    )
    totals = np.logaddexp.reduce(joint, axis=1)
    likelihoods, sums, _ = gather(mixtures, frames, outputs)
    powers = np.column_stack([frames, frames**2, np.ones(200)])
    np.testing.assert_allclose(likelihoods, totals, atol=1e-3)
    np.testing.assert_allclose(
        sums, np.exp(joint - totals[:, None]).T @ powers, atol=0.1, rtol=1e-3
    )


def test_em_with_splitting_never_loses_likelihood_and_finds_the_components():
    rng = np.random.default_rng(2)
    truth = random_mixtures(rng, [2, 2])
    frames, outputs = draw(rng, truth, 8000)
    mixtures = random_mixtures(rng, [1, 1])
    mixtures = em.split(
        em.estimate(mixtures.owners, gather(mixtures, frames, outputs)[1], 0), 4, 20
    )
    history = []
    for _ in range(40):
        likelihoods, sums, _ = gather(mixtures, frames, outputs)
        history.append(likelihoods.mean())
        mixtures = em.estimate(mixtures.owners, sums, 0)
    assert np.diff(history).min() > -1e-3
    np.testing.assert_allclose(np.sort(mixtures.means, 0), np.sort(truth.means, 0), atol=0.15)


def test_a_state_that_was_never_heard_keeps_one_finite_gaussian():
    sums = np.array([[10.0, 30, 10], [0, 0, 0], [0, 0, 0]])
    mixtures = em.estimate(np.array([0, 1, 1]), sums, 10)
    assert mixtures.first.tolist() == [0, 1, 2]
    assert np.isfinite(mixtures.coefficients).all()


def test_fmllr_undoes_an_affine_distortion():
    rng = np.random.default_rng(3)
    mixtures = random_mixtures(rng, [1] * 30)
    clean, outputs = draw(rng, mixtures, 20_000)
    matrix, offset = np.eye(5) + rng.normal(0, 0.2, (5, 5)), rng.normal(size=5)
    frames = ((clean - offset) @ np.linalg.inv(matrix).T).astype(np.float32)
    found = transforms.fmllr(
        transforms.frame_stats(frames, gather(mixtures, frames, outputs)[2]), None
    )
    np.testing.assert_allclose(found, np.column_stack([matrix, offset]), atol=0.03)


def test_the_fmllr_prior_alone_leads_to_the_identity():
    rng = np.random.default_rng(4)
    prior = transforms.prior_stats(random_mixtures(rng, [3] * 10), 100)
    start = np.eye(5, 6) + rng.normal(0, 0.1, (5, 6))
    np.testing.assert_allclose(transforms.fmllr(prior, start), np.eye(5, 6), atol=1e-3)


def test_mllt_finds_the_axes_along_which_every_class_is_diagonal():
    rng = np.random.default_rng(5)
    truth = random_mixtures(rng, [1] * 20, size=3)
    clean, outputs = draw(rng, truth, 40_000)
    mixing = np.eye(3) + rng.normal(0, 0.3, (3, 3))
    total = np.eye(3)
    for _ in range(30):
        frames = (clean @ (total @ mixing).T).astype(np.float32)
        mixtures = em.estimate(truth.owners, gather(truth, frames, outputs)[1], 0)
        _, sums, blend = gather(mixtures, frames, outputs)
        scatter = transforms.weighted_scatter(-2 * blend[:, 3:-1], frames)
        total = transforms.mllt(sums, scatter, mixtures) @ total
    unmixed = np.sort(np.abs(total @ mixing), axis=1)
    assert (unmixed[:, -2] < 0.06 * unmixed[:, -1]).all()


def test_lda_gives_fishers_direction_with_unit_variance_within_classes():
    rng = np.random.default_rng(6)
    shape, gap = rng.normal(size=(4, 4)), rng.normal(size=4)
    classes = [rng.normal(size=(20_000, 4)) @ shape + side * gap for side in (0, 1)]
    classes = [np.column_stack([frames, frames[:, 0]]) for frames in classes]  # A redundant input.
    sums = np.array([[*frames.sum(axis=0), len(frames)] for frames in classes])
    (direction,) = transforms.lda(sums, sum(x.T @ x for x in classes), 1).T
    fisher = classes[0][:, :4] @ np.linalg.solve(shape.T @ shape, gap)
    assert abs(np.corrcoef(classes[0] @ direction, fisher)[0, 1]) > 0.999
    assert (classes[0] @ direction).var() == pytest.approx(1, abs=0.03)


def triphone_stats(phones, mean_of, sample=None):
    contexts = sample or [
        *itertools.product(range(0, phones * POSITIONS, POSITIONS), *[range(phones)] * 2)
    ]
    means = np.array([mean_of(centre // POSITIONS, *rest) for centre, *rest in contexts], float)
    return np.array(contexts, np.int32), 100 * np.column_stack([means, means**2 + 1, means**0])[
        :, None
    ]


def test_tree_finds_the_class_of_neighbours_that_matters():
    nasals = {4, 6}
    contexts, stats = triphone_stats(
        8, lambda phone, left, right: 20 * (phone in nasals) + 5 * (phone == 3 and right in nasals)
    )
    tree = tying.grow_tree(contexts, stats, 8, leaves=9, min_frames=10)
    outputs = tied_outputs(tree, contexts)[contexts[:, 0] == 3 * POSITIONS, 0].reshape(8, 8)
    assert ((outputs == outputs[0, 4]) == [right in nasals for right in range(8)]).all()


@pytest.mark.parametrize(("min_frames", "nodes"), [(10, 20), (4000, 0)])
def test_tree_stops_at_its_size_or_for_want_of_frames_and_never_splits_fillers(min_frames, nodes):
    rng = np.random.default_rng(7)
    tree = tying.grow_tree(*triphone_stats(8, lambda *_: rng.normal()), 8, 28, min_frames)
    assert len(tree.nodes) == nodes
    assert (tree.roots[: len(FILLERS)] < 0).all()


def test_a_huge_inventory_has_few_classes_of_neighbour():
    rng = np.random.default_rng(8)
    sample = [(phone * POSITIONS, *rng.integers(2000, size=2)) for phone in range(2000)] * 2
    tree = tying.grow_tree(*triphone_stats(2000, lambda p, *_: p % 50, sample), 2000, 2100, 10)
    assert 2 < len(set(tree.classes)) <= tying.GROUPS


def phase_names(speaker_frames=(3000,) * 50, aligned=False, **options):
    task = Task(("x",) * 30, 13, 100.0, sum(speaker_frames), speaker_frames, aligned or None)
    return [phase.name for phase in schedule.plan(GmmOptions(**options), task)]


def test_phases_follow_the_options_and_the_data():
    assert phase_names() == ["monophones", "triphones", "LDA+MLLT", "SAT"]
    assert phase_names(adapt="none", transform="deltas") == ["monophones", "triphones"]
    assert "SAT" not in phase_names(speaker_frames=(200,) * 700)
    assert "monophones" not in phase_names(aligned=True)
