"""dda as a whole process against each peer in process, on the same file: benches/run speed [ROW...]."""

import json
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass

from harness import Run, duration, fastest, helper, print_heading, print_row, run


def column(table: str, name: str) -> Callable[[Run], list[float]]:
    return lambda done: [row[name] for row in done.rows(table)]


def cases(done: Run) -> list[float]:
    return [float(re.findall(r"([\d,]+) cases", done.output)[0].replace(",", ""))]


def training_agreement(done: Run) -> list[float]:
    return [float(re.findall(r"agree +([\d.]+)", done.output)[0])]


@dataclass
class Row:
    name: str
    work: str
    peer: str
    goal: float
    file: str
    script: str
    answer: Callable[[Run], list[float]] = column("eval", "value")
    # Folds are random on both sides, and scikit-learn does not prune as rpart does.
    tolerance: float = 0.01
    output: str = "json"


SK = "scikit-learn"
DESIGN = "bahadur K=4 n=200 rho=0.1"
STUDY = f"study {DESIGN} models=[foim, cart] folds=2 indices=[agree] reps="
MEANS = column("study", "mean")
ROWS = [
    Row(
        "study",
        "study: K = 4, n = 200, foim and cart, 2 folds, 300 replicates",
        SK,
        100,
        "",
        STUDY + "300",
        MEANS,
        0.02,
    ),
    Row("study-numpy", "the same with 10,000 replicates", "NumPy by hand", 5, "", STUDY + "10000", MEANS, 0.003),
    Row("foim", "foim, 10 folds, 500,000 x 40", SK, 30, "foim.parquet", "fit foim; eval agree"),
    Row("fmm-numpy", "fmm, 10 folds, 20,000 x 30", "NumPy by hand", 5, "fmm.parquet", "fit fmm lambda=0.7; eval agree"),
    Row("lda", "lda, 10 folds, 300,000 x 40", SK, 8, "gaussian.parquet", "fit lda; eval agree"),
    Row("qda", "qda, 10 folds, 300,000 x 40", SK, 10, "gaussian.parquet", "fit qda; eval agree"),
    Row("cart", "cart cp=0, 2 folds, 100,000 x 20", SK, 3, "cart.parquet", "fit cart cp=0; eval agree folds=2"),
    Row("knn", "knn, 5 folds, 40,000 x 20", SK, 2, "knn.parquet", "fit knn; eval agree folds=5"),
    Row(
        "indices",
        "six indices of 10 million predictions",
        SK,
        10,
        "predictions.parquet",
        "fit external predicted=predicted; eval",
        tolerance=1e-9,
    ),
    Row(
        "ifda",
        "ifda, p = 10, 5 classes, 2,000 cases",
        "SciPy SLSQP",
        20,
        "ifda.csv",
        "fit ifda; show",
        column("directions", "ratio"),
        0.002,
    ),
    Row(
        "classmap",
        "qda and its class map on=train, 100,000 x 10",
        "MASS, no map",
        2,
        "map.parquet",
        "set on=train; fit qda; eval agree; classmap",
        training_agreement,
        0.001,
        "text",
    ),
    *[
        Row(
            f"{model}-loo",
            f"{model}, leave-one-out, 100,000 x 10",
            "MASS",
            2,
            "map.parquet",
            f"fit {model}; eval agree folds=loo",
            tolerance=0.001,
        )
        for model in ("lda", "qda")
    ],
    Row("csv", "load a CSV of 1,000,000 x 20", "polars", 1, "large.csv", "", cases, 0),
    Row(
        "aggregate",
        "aggregate 10 million Parquet rows to 20,000 intervals",
        "DuckDB",
        1,
        "readings.parquet",
        'aggregate by=unit from="readings.parquet"',
        cases,
        0,
    ),
]
ALONE = [
    "sim bahadur K=4 rho=0.1; fit hierm; eval kappa adjrand nvi; classmap",
    "sim bahadur K=4 rho=0.1 n=250000; fit hierm; eval kappa adjrand nvi; classmap",
    'load "fmm.parquet"; fit hierm; eval',
    'load "fmm.parquet"; compare',
    'load "map.parquet"; fit qda; classmap; save "f.png"',
    *[f'load "map.{ending}"' for ending in ("csv", "tsv", "xlsx", "parquet")],
    'aggregate by=class from="large.csv"',
    'aggregate by=unit from="readings.parquet" trim=0.05',
]
STUDIED = {
    "bahadur": ["foim", "cart", "fmm", "hierm", "knn"],
    "gaussian": ["lda", "qda", "cart", "knn"],
    "interval": ["lda", "cart", "knn", "ifda"],
}
CLASSES = [2, 4, 10]


def report(work: str, peer: str, theirs: float, ours: float, goal: float, memory: str = "") -> None:
    verdict = "" if theirs / ours >= goal else " (missed)"
    print_row(work, peer, duration(theirs), duration(ours), f"{theirs / ours:.1f}x", f"{goal}x{verdict}", memory)


def race(row: Row) -> None:
    if "MASS" in row.peer and not shutil.which("Rscript"):
        print_row(row.work, "R is not installed")
        return
    if row.file:
        helper("inputs", row.file)
    script = row.script if row.file in row.script else f'load "{row.file}"; {row.script}'
    ours = fastest(script, row.output)
    seconds, answer = json.loads(helper("peers", row.name))
    if any(abs(a - b) > row.tolerance for a, b in zip(row.answer(ours), answer, strict=True)):
        sys.exit(f"{row.name}: dda gives {row.answer(ours)}, and {row.peer} gives {answer}")
    report(row.work, row.peer, seconds, ours.seconds, row.goal, f"{ours.megabytes:.0f} MB")


def studies() -> None:
    """Studies of 1,000 cases of 10 variables, with the default replicates and folds; a slow one runs once."""
    print_heading("study", *[f"{classes} classes" for classes in CLASSES])
    for generator, models in STUDIED.items():
        for model in models:
            scripts = [f"study {generator} K={k} P=10 n={1000 // k} models=[{model}]" for k in CLASSES]
            timed = run if model == "ifda" else fastest
            print_row(f"`{generator}`, `{model}`", *[duration(timed(script).seconds) for script in scripts])


def main(chosen: list[str]) -> None:
    run(f'sim {DESIGN}; population; save "population.csv"')
    print_heading("work", "peer", "its time", "dda", "ratio", "goal", "dda's peak memory")
    for row in ROWS:
        if row.name in chosen or not chosen:
            race(row)
    if "kernel" in chosen or not chosen:
        theirs, ours = json.loads(helper("kernels", "python3", "dda"))
        report("kernel: start", "ipykernel", theirs[0], ours[0], 10)
        report("kernel: an empty cell", "ipykernel", theirs[1], ours[1], 4)
    if "alone" in chosen or not chosen:
        for name in ("fmm.parquet", "map.parquet", "large.csv", "readings.parquet"):
            helper("inputs", name)
        run('load "map.parquet"; for ending in [csv, tsv, xlsx] { save data "map.$ending" }')
        print_heading("without a peer", "dda", "peak memory")
        for script in ALONE:
            done = fastest(script, "text")
            print_row(f"`{script}`", duration(done.seconds), f"{done.megabytes:.0f} MB")
    if "studies" in chosen or not chosen:
        studies()


if __name__ == "__main__":
    main(sys.argv[1:])
