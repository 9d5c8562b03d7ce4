"""Writes the named benchmark input, unless it exists: python inputs.py FILE."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

RANDOM = np.random.default_rng(7)


def frame(x: NDArray[Any], labels: NDArray[Any]) -> pl.DataFrame:
    return pl.DataFrame({f"x{j + 1}": x[:, j] for j in range(x.shape[1])} | {"class": labels})


def numeric(cases: int, variables: int, classes: int) -> pl.DataFrame:
    labels = RANDOM.integers(classes, size=cases)
    means = RANDOM.normal(size=(classes, variables)) * 1.6 / np.sqrt(variables)
    spreads = RANDOM.uniform(0.8, 1.25, size=(classes, variables))
    mixing = np.eye(variables) + RANDOM.normal(size=(variables, variables)) * 0.3 / np.sqrt(variables)
    return frame((means[labels] + spreads[labels] * RANDOM.normal(size=(cases, variables))) @ mixing, labels)


def genes(variables: int) -> pl.DataFrame:
    """Sixty cases in three classes, whose variables share a few factors."""
    labels = np.arange(60) % 3
    factors = RANDOM.normal(size=(3, 5))[labels] + RANDOM.normal(size=(60, 5))
    return frame(0.3 * factors @ RANDOM.normal(size=(5, variables)) + RANDOM.normal(size=(60, variables)), labels)


def categorical(cases: int, variables: int, classes: int, levels: int) -> pl.DataFrame:
    labels = RANDOM.integers(classes, size=cases)
    cuts = RANDOM.dirichlet([12] * levels, size=(variables, classes)).cumsum(axis=2)[:, :, :-1]
    columns = [(RANDOM.random((cases, 1)) > cut[labels]).sum(axis=1).astype(np.int8) for cut in cuts]
    return frame(np.column_stack(columns), labels)


def questionnaire(cases: int) -> pl.DataFrame:
    """Ten questions with different numbers of levels."""
    labels = RANDOM.integers(3, size=cases)
    answers = [RANDOM.integers(levels, size=cases) for levels in (2, 2, 3, 3, 4, 5, 5, 7, 7, 10)]
    typical = [np.where(RANDOM.random(cases) < 0.3, (labels + j) % (x.max() + 1), x) for j, x in enumerate(answers)]
    return frame(np.column_stack(typical), labels)


def predictions(cases: int) -> pl.DataFrame:
    given = RANDOM.integers(6, size=cases, dtype=np.int32)
    guess = RANDOM.integers(6, size=cases, dtype=np.int32)
    return pl.DataFrame({"class": given, "predicted": np.where(RANDOM.random(cases) < 0.7, given, guess)})


def intervals(cases: int, variables: int, classes: int) -> pl.DataFrame:
    centres = numeric(cases, variables, classes)
    labels = centres["class"].to_numpy()
    typical = RANDOM.normal(size=(classes, variables)) * 0.3
    halves = np.exp(typical[labels] + 0.4 * RANDOM.normal(size=(cases, variables)))
    ends = [("min", -1), ("max", 1)]
    bounds = {f"x{j + 1}_{end}": centres[:, j] + sign * halves[:, j] for j in range(variables) for end, sign in ends}
    return pl.DataFrame(bounds | {"class": labels})


def readings(rows: int, groups: int) -> pl.DataFrame:
    group = RANDOM.integers(groups, size=rows)
    return frame(RANDOM.normal(size=(rows, 5)).round(3), group % 4).with_columns(unit=group)


INPUTS: dict[str, Callable[[], pl.DataFrame]] = {
    "foim.parquet": lambda: categorical(500_000, 40, 4, 3),
    "fmm.parquet": lambda: categorical(20_000, 30, 6, 2),
    "gaussian.parquet": lambda: numeric(300_000, 40, 6),
    "cart.parquet": lambda: numeric(100_000, 20, 4),
    "knn.parquet": lambda: numeric(40_000, 20, 4),
    "predictions.parquet": lambda: predictions(10_000_000),
    "ifda.csv": lambda: intervals(2_000, 10, 5),
    "map.parquet": lambda: numeric(100_000, 10, 4),
    "large.csv": lambda: numeric(1_000_000, 19, 4).select(pl.all().round(5)),
    "readings.parquet": lambda: readings(10_000_000, 20_000),
}

if __name__ == "__main__":
    path = Path(sys.argv[1])
    if not path.exists():
        data, draft = INPUTS[path.name](), path.with_suffix(".part")
        if path.suffix == ".csv":
            data.write_csv(draft)
        else:
            data.write_parquet(draft, compression="snappy")
        draft.rename(path)
