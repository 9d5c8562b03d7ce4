"""The verdict `switch` against cleanlab on the same held-out probabilities: benches/run suspects."""

import warnings
from statistics import mean
from typing import Any

import numpy as np
import polars as pl
from cleanlab.filter import find_label_issues
from harness import WORK, print_heading, print_row, run
from sklearn import datasets

SEEDS = range(1, 11)
BUNDLED = {"iris": "lda", "penguins": "lda", "votes": "hierm", "zoo": "foim", "weather": "lda"}
OTHERS = {"wine": "lda", "breast_cancer": "lda", "digits": "knn k=15"}
Rows = list[dict[str, Any]]


def cleanlab(predictions: Rows) -> set[str]:
    classes = [key for key in predictions[0] if key.startswith("p_")]
    given = np.array([classes.index(f"p_{row['given']}") for row in predictions])
    probabilities = np.array([[row[key] for key in classes] for row in predictions])
    flags = find_label_issues(given, probabilities, n_jobs=1)
    return {row["case"] for row, flag in zip(predictions, flags, strict=True) if flag}


def accused(setup: str, model: str) -> tuple[Rows, list[set[str]]]:
    """The predictions; and the cases accused by dda, and by cleanlab under equal and under sample priors."""
    equal = run(f"{setup}; fit {model} prior=equal; predict; suspects")
    ours = {row["case"] for row in equal.rows("suspects") if row["verdict"] == "switch"}
    sample = run(f"{setup}; fit {model} prior=sample; predict").rows("predict")
    return sample, [ours, cleanlab(equal.rows("predict")), cleanlab(sample)]


def scores(source: str, model: str) -> list[float]:
    truth, results = run(f"{source}; fit {model}; predict").rows("predict"), []
    for seed in SEEDS:
        rows, sets = accused(f"seed {seed}; {source}; corrupt labels=0.07", model)
        switched = {row["case"] for row, true in zip(rows, truth, strict=True) if row["given"] != true["given"]}
        results.append([2 * len(found & switched) / (len(found) + len(switched)) for found in sets])
    return [mean(column) for column in zip(*results, strict=True)]


def table(title: str, sources: dict[str, tuple[str, str]]) -> None:
    print_heading(title, "model", "dda", "cleanlab, equal priors", "cleanlab, sample priors")
    results = []
    for name, (source, model) in sources.items():
        results.append(scores(source, model))
        print_row(name, model, *[f"{score:.2f}" for score in results[-1]])
    print_row("mean", "", *[f"{mean(column):.2f}" for column in zip(*results, strict=True)])


def exported(name: str) -> str:
    x, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
    pl.DataFrame(x).with_columns(pl.Series("class", labels)).write_csv(WORK / f"{name}.csv")
    return f'load "{name}.csv"'


def rare_class() -> None:
    shares = []
    for seed in SEEDS:
        rows, sets = accused(f"seed {seed}; sim gaussian n=[1940, 60]", "lda")
        rare = {row["case"] for row in rows if row["given"] == "2"}
        shares.append([len(found & rare) / len(rare) for found in sets])
    print_heading("clean labels", "dda", "cleanlab, equal priors", "cleanlab, sample priors")
    print_row("share of a 3% class accused", *[f"{mean(column):.1%}" for column in zip(*shares, strict=True)])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table("F1, bundled data", {name: (f"use {name}", model) for name, model in BUNDLED.items()})
    table("F1, other data", {name: (exported(name), model) for name, model in OTHERS.items()})
    rare_class()
