"""Times one peer in process, without its imports, and prints its time and answer: python peers.py NAME."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import baselines
import duckdb
import numpy as np
import polars as pl
import sklearn
from baselines import Array
from joblib import Parallel, delayed
from scipy.stats.contingency import association
from sklearn import metrics
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import BernoulliNB, CategoricalNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

CORES = os.cpu_count() or 1
Work = Callable[[], list[float]]


def read(name: str) -> tuple[Array, Array]:
    data = pl.read_csv(name) if name.endswith(".csv") else pl.read_parquet(name)
    return data.drop("class").to_numpy(), data["class"].to_numpy()


def validated(name: str, folds: int, *models: Any) -> list[Work]:
    """Each model with its folds in turn, and with its folds on every core."""

    def work(model: Any, jobs: int) -> Work:
        def agreement() -> list[float]:
            x, labels = read(name)
            splits = StratifiedKFold(folds, shuffle=True, random_state=1)
            return [float((cross_val_predict(model, x, labels, cv=splits, n_jobs=jobs) == labels).mean())]

        return agreement

    return [work(model, jobs) for model in models for jobs in (1, CORES)]


def population() -> Array:
    return np.asarray(pl.read_csv("population.csv")["probability"]).reshape(4, -1)


def replicates(drawn: Array) -> Array:
    x, labels, results = baselines.bits(64), np.repeat(np.arange(4), 200), []
    models = [BernoulliNB(binarize=None), DecisionTreeClassifier(min_samples_split=20, min_samples_leaf=7)]
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for sample in drawn:
            cases = x[sample.ravel()]
            results.append([(cross_val_predict(model, cases, labels, cv=2) == labels).mean() for model in models])
    return np.array(results)


def study() -> list[float]:
    parts = np.array_split(baselines.draw(population(), 200, 300), CORES)
    return [
        float(mean) for mean in np.vstack(Parallel(CORES)(delayed(replicates)(part) for part in parts)).mean(axis=0)
    ]


def indices() -> list[float]:
    predicted, given = read("predictions.parquet")
    predicted = predicted[:, 0]
    table = metrics.confusion_matrix(given, predicted)
    cases, agree = table.sum(), metrics.accuracy_score(given, predicted)
    largest, shares = table.sum(axis=1).max() / cases, table[table > 0] / cases
    variation = -(shares * np.log(shares)).sum() - metrics.mutual_info_score(None, None, contingency=table)
    kappa, rand = metrics.cohen_kappa_score(given, predicted), metrics.adjusted_rand_score(given, predicted)
    return [agree, kappa, (agree - largest) / (1 - largest), association(table), rand, variation / np.log(cases)]


def ifda() -> list[float]:
    bounds, labels = read("ifda.csv")
    return baselines.ifda(bounds[:, ::2], bounds[:, 1::2], labels, starts=20)


def aggregate() -> list[float]:
    ends = ", ".join(f"min(x{j}), max(x{j})" for j in range(1, 6))
    groups = duckdb.sql(f"select unit, mode(class), count(*), {ends} from 'readings.parquet' group by unit").pl()
    return [groups.height]


def timed(work: Work) -> tuple[float, list[float]]:
    start = time.perf_counter()
    answer = work()
    return time.perf_counter() - start, answer


def mass(classes: str) -> tuple[float, list[float]]:
    """R reads no Parquet by itself, so the reading is timed with polars, and R gets the values untimed."""
    reading = min(timed(lambda: [len(read("map.parquet"))])[0] for _ in range(3))
    pl.read_parquet("map.parquet").write_csv("map.csv")
    script = f"""library(MASS); d <- read.csv("map.csv"); x <- as.matrix(d[-ncol(d)]); y <- factor(d$class)
        took <- replicate(5, system.time(p <<- {classes}$class)[["elapsed"]])
        cat(min(took), mean(p == y))"""
    seconds, agree = subprocess.run(
        ["Rscript", "-e", script], check=True, capture_output=True, text=True
    ).stdout.split()
    return reading + float(seconds), [float(agree)]


MASS = {"classmap": "predict(qda(x, y), x)", "lda-loo": "lda(x, y, CV = TRUE)", "qda-loo": "qda(x, y, CV = TRUE)"}
PEERS: dict[str, list[Work]] = {
    "study": [study],
    "study-numpy": [lambda: baselines.study(population(), 200, 10_000)],
    "foim": validated("foim.parquet", 10, CategoricalNB()),
    "fmm-numpy": [lambda: [baselines.fmm(*read("fmm.parquet"), folds=10, smoothing=0.7)]],
    "lda": validated("gaussian.parquet", 10, LinearDiscriminantAnalysis(solver="lsqr")),
    "qda": validated(
        "gaussian.parquet", 10, QuadraticDiscriminantAnalysis(), QuadraticDiscriminantAnalysis(solver="eigen")
    ),
    "cart": validated(
        "cart.parquet", 2, DecisionTreeClassifier(min_samples_split=20, min_samples_leaf=7, max_depth=30)
    ),
    "knn": validated("knn.parquet", 5, make_pipeline(StandardScaler(), KNeighborsClassifier(algorithm="brute"))),
    "indices": [indices],
    "ifda": [ifda],
    "csv": [lambda: [pl.read_csv("large.csv").height]],
    "aggregate": [aggregate],
}

if __name__ == "__main__":
    name = sys.argv[1]
    best = mass(MASS[name]) if name in MASS else min(timed(work) for work in PEERS[name] for _ in range(4))
    print(json.dumps(best))
