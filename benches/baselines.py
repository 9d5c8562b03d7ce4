"""Hand-vectorised NumPy and SciPy versions of the methods that no library has."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

Array = NDArray[Any]


def fmm(x: Array, labels: Array, folds: int, smoothing: float) -> float:
    """The cross-validated agreement of Aitchison and Aitken's kernel rule on binary variables."""
    signs = (2 * x - 1).astype(np.float32)
    members = np.eye(labels.max() + 1, dtype=np.float32)[labels]
    fold, hits = np.random.default_rng(1).permutation(len(x)) % folds, 0
    slope = np.float32(np.log(smoothing / (1 - smoothing)) / 2)
    for held in range(folds):
        train, test = signs[fold != held] * slope, np.flatnonzero(fold == held)
        votes = members[fold != held]
        for block in np.array_split(test, max(1, len(test) // 256)):
            weights = signs[block] @ train.T
            hits += int(((np.exp(weights, out=weights) @ votes).argmax(axis=1) == labels[block]).sum())
    return hits / len(x)


def draw(cells: Array, cases: int, reps: int) -> Array:
    """Cell numbers by replicate, class and case, from each class's cell probabilities."""
    uniform = np.random.default_rng(1).random((reps, len(cells), cases))
    return np.stack([np.searchsorted(p.cumsum()[:-1], uniform[:, k]) for k, p in enumerate(cells)], axis=1)


def bits(cells: int) -> Array:
    variables = cells.bit_length() - 1
    return (np.arange(cells)[:, None] >> np.arange(variables)[::-1]) & 1


def tally(drawn: Array, cells: int) -> Array:
    offsets = np.arange(drawn.shape[0] * drawn.shape[1]).reshape(*drawn.shape[:2], 1) * cells
    return np.bincount((drawn + offsets).ravel(), minlength=offsets.size * cells).reshape(*drawn.shape[:2], cells)


def foim_labels(counts: Array, x: Array) -> Array:
    """Each replicate's predicted class for each cell."""
    theta = (counts @ x + 1) / (counts.sum(axis=2, keepdims=True) + 2)
    labels: Array = (np.log(theta) @ x.T + np.log1p(-theta) @ (1 - x).T).argmax(axis=1)
    return labels


def cart_labels(counts: Array, x: Array) -> Array:
    """The same for Gini trees with rpart's default sizes and pruning, grown a level at a time."""
    reps, classes, cells = counts.shape
    owner, inside, levels = np.arange(reps), np.ones((reps, cells), bool), []
    while len(owner):
        here = (counts[owner] * inside[:, None, :]).astype(np.float32)
        total, right = here.sum(axis=2), here @ x.astype(np.float32)
        sides = np.stack([total[:, :, None] - right, right])
        sizes = sides.sum(axis=2)
        purity = np.where((sizes >= 7).all(axis=0), ((sides**2).sum(axis=2) / np.maximum(sizes, 1)).sum(axis=0), -1)
        splits = (total.sum(axis=1) >= 20) & (purity.max(axis=1) > (total**2).sum(axis=1) / total.sum(axis=1) + 1e-6)
        goes_right = x.T[purity.argmax(axis=1)[splits]].astype(bool)
        levels.append((owner, inside, total, splits))
        owner, inside = (
            np.tile(owner[splits], 2),
            np.concatenate([inside[splits] & ~goes_right, inside[splits] & goes_right]),
        )
    price = 0.01 * (levels[0][2].sum(axis=1) - levels[0][2].max(axis=1))
    cost, labels = np.zeros(0), np.zeros((0, cells), int)
    for owner, inside, total, splits in reversed(levels):
        below, below_labels = cost.reshape(2, -1).sum(axis=0), labels.reshape(2, -1, cells).sum(axis=0)
        cost, labels = total.sum(axis=1) - total.max(axis=1) + price[owner], inside * total.argmax(axis=1)[:, None]
        pays = below < cost[splits]
        kept = np.flatnonzero(splits)[pays]
        cost[kept], labels[kept] = below[pays], below_labels[pays]
    return labels


def study(cells: Array, cases: int, reps: int) -> list[float]:
    """The mean two-fold agreement of foim and of cart, with all replicates in one array."""
    x = bits(cells.shape[1])
    halves = [tally(half, len(x)) for half in np.split(draw(cells, cases, reps), 2, axis=2)]
    hits = [
        sum(
            np.take_along_axis(test, rule(train, x)[:, None, :], axis=1).sum() for train, test in (halves, halves[::-1])
        )
        for rule in (foim_labels, cart_labels)
    ]
    return [float(hit) / (reps * len(cells) * cases) for hit in hits]


def ifda(lower: Array, upper: Array, labels: Array, starts: int) -> list[float]:
    """Each interval Fisher direction's ratio, as the best of several starts of SLSQP."""
    sizes, variables = np.bincount(labels), lower.shape[1]

    def scatter(values: Array) -> tuple[Array, Array]:
        means = np.array([values[labels == k].mean(axis=0) for k in range(len(sizes))])
        between, within = means - values.mean(axis=0), values - means[labels]
        return between.T * sizes @ between / len(values), within.T @ within / len(values)

    (bc, wc), (br, wr) = scatter((lower + upper) / 2), scatter((upper - lower) / np.sqrt(12))

    def loss(a: Array) -> tuple[float, Array]:
        between, within = bc @ a + np.sign(a) * (br @ abs(a)), wc @ a + np.sign(a) * (wr @ abs(a))
        ratio = a @ between / (a @ within)
        return -ratio, -2 * (between - ratio * within) / (a @ within)

    random, found, ratios = np.random.default_rng(1), np.zeros((0, variables)), []
    for _ in range(len(sizes) - 1):
        rules = [
            {"type": "eq", "fun": lambda a: a @ wc @ a - 1, "jac": lambda a: 2 * wc @ a},
            *[{"type": "eq", "fun": lambda a, w=w: w @ a, "jac": lambda a, w=w: w} for w in found @ wc],
        ]
        tries = [
            minimize(loss, random.normal(size=variables), jac=True, method="SLSQP", constraints=rules)
            for _ in range(starts)
        ]
        best = min((result for result in tries if result.success), key=lambda result: result.fun)
        found = np.vstack([found, best.x])
        ratios.append(float(-best.fun))
    return ratios
