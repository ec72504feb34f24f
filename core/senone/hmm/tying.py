"""Growing the context tree: Young, Odell and Woodland (1994), with automatic questions.

The statistics of a set of frames are one row: their sums, their sums of squares, and their count.
"""

import heapq
from dataclasses import dataclass, field

import numpy as np

from senone.interfaces import FILLERS, POSITIONS, Array, ContextTree, Ints
from senone.kernels import kernel, vector_kernel

from .tree import LEFT, POSITION, RIGHT

# Cross-word graphs grow with the square of the number of neighbours that a tree tells apart,
# so a large inventory, such as Chinese characters, is grouped first.
MOST_UNGROUPED, GROUPS = 128, 16
VARIANCE_FLOOR = 0.01
POSITION_QUESTIONS = ([1, 3], [2, 3], [0], [1], [2], [3])


@dataclass(order=True)
class _Split:
    loss: float
    """The gain in log-likelihood, negated for the heap."""
    leaf: int
    subject: int = field(compare=False)
    question: int = field(compare=False)


def grow_tree(
    contexts: Ints, stats: Array, phones: int, leaves: int, min_frames: float
) -> ContextTree:
    """Split each state of each phone, best split first, until there are `leaves` leaves.

    contexts: (rows, 3) of placed phone, left phone and right phone. stats: (rows, states, row).
    """
    states = stats.shape[1]
    centres = contexts[:, 0] // POSITIONS
    floor = VARIANCE_FLOOR * _variances(stats.sum(axis=(0, 1)))
    by_phone = np.zeros((phones, *stats.shape[1:]))
    np.add.at(by_phone, centres, stats)
    classes = _neighbour_classes(by_phone, floor)
    questions, asked = _questions(by_phone, classes, floor)
    values = np.column_stack([classes[contexts[:, 1:]], contexts[:, 0] % POSITIONS])
    values = np.repeat(values, states, axis=0).astype(np.int32)
    rows = stats.reshape(-1, stats.shape[2])

    roots = ~np.arange(phones * states, dtype=np.int32)
    nodes = np.zeros((max(leaves - len(roots), 0), 4), np.int32)
    root_of_row = (centres[:, None] * states + np.arange(states)).ravel()
    sizes = np.bincount(root_of_row, minlength=len(roots))
    members = np.split(np.argsort(root_of_row, kind="stable"), np.cumsum(sizes)[:-1])
    slots = [roots[leaf : leaf + 1] for leaf in range(len(roots))]  # Where each leaf hangs.
    heap: list[_Split] = []

    def consider(leaf: int) -> None:
        gain, subject, question = _best_question(
            rows, values, members[leaf], questions, asked, floor, min_frames
        )
        if gain > 0:
            heapq.heappush(heap, _Split(-gain, leaf, subject, question))

    for leaf in range(len(FILLERS) * states, len(roots)):
        consider(leaf)
    used = 0
    while heap and used < len(nodes):
        split, new_leaf = heapq.heappop(heap), len(members)
        says_yes = questions[split.question, values[members[split.leaf], split.subject]]
        members.append(members[split.leaf][says_yes])
        members[split.leaf] = members[split.leaf][~says_yes]
        nodes[used] = split.subject, split.question, ~split.leaf, ~new_leaf
        slots[split.leaf][0] = used
        slots[split.leaf] = nodes[used, 2:3]
        slots.append(nodes[used, 3:4])
        used += 1
        consider(split.leaf)
        consider(new_leaf)
    return ContextTree(roots.reshape(phones, states), nodes[:used], questions, classes)


def _variances(stats: Array) -> Array:
    sums, squares = np.split(stats[..., :-1] / np.maximum(stats[..., -1:], 1e-10), 2, axis=-1)
    return np.maximum(squares - sums**2, 1e-10)


def _neighbour_classes(by_phone: Array, floor: Array) -> Ints:
    """Each phone's own class; or, for very many, the nearest of the most frequent phones."""
    if len(by_phone) <= MOST_UNGROUPED:
        return np.arange(len(by_phone), dtype=np.int32)
    counts = np.maximum(by_phone[..., -1:], 1e-10)
    means = (by_phone[..., : len(floor)] / counts / np.sqrt(floor)).reshape(len(counts), -1)
    spoken, weights = means[len(FILLERS) :], counts[len(FILLERS) :, 0]
    centres = spoken[np.argsort(-weights[:, 0], kind="stable")[: GROUPS - 1]]
    for _ in range(10):  # Weighted k-means.
        nearest = ((centres**2).sum(axis=1) - 2 * spoken @ centres.T).argmin(axis=1)
        shares = np.eye(len(centres))[nearest] * weights
        centres = shares.T @ spoken / np.maximum(shares.sum(axis=0), 1e-10)[:, None]
    return np.concatenate([np.zeros(len(FILLERS)), nearest + 1]).astype(np.int32)


def _questions(by_phone: Array, classes: Ints, floor: Array) -> tuple[Array, Array]:
    """The questions as (questions, values), and which are asked about each subject."""
    by_class = np.zeros((classes.max() + 1, *by_phone.shape[1:]))
    np.add.at(by_class, classes, by_phone)
    # A left neighbour acts through its end, and a right one through its start.
    middle = _cluster(by_class[:, by_class.shape[1] // 2], floor)
    subjects = {
        LEFT: middle | _cluster(by_class[:, -1], floor),
        RIGHT: middle | _cluster(by_class[:, 0], floor),
        POSITION: {tuple(positions) for positions in POSITION_QUESTIONS},
    }
    sets = sorted(set().union(*subjects.values()))
    questions = np.zeros((len(sets), max(len(by_class), POSITIONS)), bool)
    for question, values in zip(questions, sets, strict=True):
        question[list(values)] = True
    return questions, np.array([[s in subjects[subject] for s in sets] for subject in range(3)])


def _cluster(stats: Array, floor: Array) -> set[tuple[int, ...]]:
    """Every set formed by merging, again and again, the pair that loses least likelihood."""
    heard = np.flatnonzero(stats[:, -1] > 0)
    clusters: list[tuple[int, ...]] = [(int(member),) for member in heard]
    found, stats = set(clusters), stats[heard]
    while len(clusters) > 2:
        first, second = _closest_pair(stats, floor)
        clusters[first] = tuple(sorted(clusters[first] + clusters.pop(second)))
        stats[first] += stats[second]
        stats = np.delete(stats, second, axis=0)
        found.add(clusters[first])
    return found


@vector_kernel
def _likelihood(stats: Array, other: Array, sign: float, floor: Array) -> float:
    """Of the frames in `stats + sign * other` under one diagonal Gaussian, less a constant."""
    size, count = len(floor), stats[-1] + sign * other[-1]
    log_determinant, product = 0.0, 1.0
    for axis in range(size):
        mean = (stats[axis] + sign * other[axis]) / count
        square = (stats[size + axis] + sign * other[size + axis]) / count
        product *= max((square - mean * mean) / floor[axis], 1.0)
        if product > 1e200:  # Logarithms are slow, so take few.
            log_determinant, product = log_determinant + np.log(product), 1.0
    return -0.5 * count * (log_determinant + np.log(product))  # type: ignore[no-any-return]


@kernel
def _closest_pair(stats: Array, floor: Array) -> tuple[int, int]:
    alone = [_likelihood(row, row, 0.0, floor) for row in stats]
    least, pair = np.inf, (0, 1)
    for first in range(len(stats)):
        for second in range(first + 1, len(stats)):
            merged = _likelihood(stats[first], stats[second], 1.0, floor)
            if alone[first] + alone[second] - merged < least:
                least, pair = alone[first] + alone[second] - merged, (first, second)
    return pair


@vector_kernel
def _add_row(total: Array, row: Array) -> None:
    for column in range(len(total)):
        total[column] += row[column]


@kernel
def _best_question(
    rows: Array, values: Ints, members: Array,
    questions: Array, asked: Array, floor: Array, min_frames: float,
) -> tuple[float, int, int]:  # fmt: skip
    by_value = np.zeros((3, questions.shape[1], rows.shape[1]))
    total, yes = np.zeros(rows.shape[1]), np.zeros(rows.shape[1])
    for member in members:
        _add_row(total, rows[member])
        for subject in range(3):
            _add_row(by_value[subject, values[member, subject]], rows[member])
    best = (0.0, 0, 0)
    if total[-1] < 2 * min_frames:
        return best
    unsplit = _likelihood(total, total, 0.0, floor)
    for subject in range(3):
        for question in range(len(questions)):
            if not asked[subject, question]:
                continue
            yes[:] = 0
            for value in range(questions.shape[1]):
                if questions[question, value] and by_value[subject, value, -1] > 0:
                    _add_row(yes, by_value[subject, value])
            if min(yes[-1], total[-1] - yes[-1]) >= min_frames:
                split = _likelihood(yes, yes, 0.0, floor) + _likelihood(total, yes, -1.0, floor)
                if split - unsplit > best[0]:
                    best = (split - unsplit, subject, question)
    return best
