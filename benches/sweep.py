"""Times every command and model on inputs of several shapes and sizes: benches/run sweep [SHAPE...].

Statements run in turn in one kernel, so each time includes drawing. A `!` marks one whose time grows
more than 15 times from the large input to ten times that. The last lines run the whole list through
the script runner and the REPL.
"""

import os
import pty
import subprocess
import sys
import time
from collections.abc import Callable

import inputs
import kernels
import polars as pl
from harness import DDA, WORK, duration, print_heading, print_row, run


def with_gaps(data: pl.DataFrame) -> pl.DataFrame:
    def emptied(name: str) -> pl.Expr:
        return pl.when(pl.Series(inputs.RANDOM.random(data.height) > 0.05)).then(pl.col(name))

    return data.with_columns(emptied(name) for name in data.columns[:-1])


def as_text(data: pl.DataFrame) -> pl.DataFrame:
    return data.select(pl.format("v{}", pl.col(name)).alias(name) for name in data.columns)


def judged(*models: str) -> list[str]:
    return [f"fit {model}; eval" for model in models]


def kept(*models: str) -> list[str]:
    save, load = 'save model "m.json" replace=true', 'load model "m.json"'
    return [line for model in models for line in (f"fit {model}; {save}", load)]


FIGURES = ["classmap", "silhouette", "mosaic", "qresid x1", "confusion", "suspects", "explain 1", "predict", "show"]
SAVES = ['classmap; save "f.svg"', 'save "f.png"', 'save "f.pdf"', 'save "f.csv"']
FILES = [
    f'{verb} "d.{ending}"{rest}'
    for ending in ("csv", "xlsx", "parquet")
    for verb, rest in [("save data", " replace=true"), ("load", "")]
]
EDITS = ["describe", "correlate", "derive y = log(abs(x1) + 1)", "filter x2 > 0", "bin", "corrupt", "split"]
NUMERIC = kept("knn", "cart", "qda shrink=auto", "lda shrink=auto")
NUMERIC += [*judged("knn", "cart"), "classmap", *judged("qda shrink=auto", "lda"), "project", *FIGURES]
CATEGORICAL = kept("cart", "hierm", "foim")
CATEGORICAL += [*judged("cart", "fmm", "hierm"), "suspects", *judged("foim"), *FIGURES, "eval folds=loo"]
EXTRAS = ["fit knn; classmap folds=loo", *judged("cart cp=cv", "qda robust=true", "ifda", "qda")]
EXTRAS += ["eval all", "eval folds=loo", "compare"]
LEFT_OUT = [f"fit {model}; eval folds=loo" for model in ("lda", "knn")]
INTERVAL = [*kept("ifda"), "fit ifda", "eval", "project", "classmap", "suspects", "fit ifda delta=auto", "describe"]
EXTERNAL = [
    'fit lda; predict; save "p.csv"',
    'load "p.csv" class=given ignore=[case]; fit external probs="p_"; eval all',
    "suspects",
]
STUDY = "study bahadur K=4 n=$quarter rho=0.1 models=[foim, cart, hierm] reps=10"
SIMULATED = [
    *[f"sim {generator} K=4 n=$quarter; fit bayes; eval" for generator in ("bahadur", "gaussian", "interval")],
    f'for i in 1..2 {{ {STUDY} shard=$i/2; save "shard$i.csv" }}',
    'merge "shard*.csv"',
]
READINGS = ["aggregate by=unit", 'aggregate by=unit from="$file"', 'aggregate by=unit from="$file" trim=0.05']

SHAPES: dict[str, tuple[int, Callable[[int], pl.DataFrame], list[str]]] = {
    "numbers": (10_000, lambda n: inputs.numeric(n, 10, 3), NUMERIC + EXTRAS + SAVES + FILES + EDITS),
    "categories": (10_000, lambda n: inputs.categorical(n, 10, 3, 3), [*CATEGORICAL, "compare"]),
    "intervals": (10_000, lambda n: inputs.intervals(n, 10, 3), INTERVAL),
    "questionnaire": (2_000, lambda n: with_gaps(inputs.questionnaire(n)), [*CATEGORICAL, "compare", *LEFT_OUT]),
    "readings": (100_000, lambda n: inputs.readings(n, n // 50), READINGS),
    "other-tools": (10_000, lambda n: inputs.numeric(n, 10, 3), EXTERNAL),
    "simulated": (10_000, lambda n: inputs.numeric(100, 2, 2), SIMULATED),
    "narrow": (30_000, lambda n: inputs.numeric(n, 3, 3), NUMERIC),
    "wide": (2_000, lambda n: inputs.numeric(n, 300, 3), [*NUMERIC, "eval folds=loo"]),
    "wide-intervals": (2_000, lambda n: inputs.intervals(n, 50, 4), INTERVAL[:4]),
    "60-variables": (2_000, lambda n: inputs.categorical(n, 60, 3, 2), CATEGORICAL),
    "20-classes": (2_000, lambda n: inputs.categorical(n, 12, 20, 2), CATEGORICAL),
    "26-classes": (2_000, lambda n: inputs.categorical(n, 16, 26, 4), CATEGORICAL),
    "100-classes": (5_000, lambda n: inputs.numeric(n, 10, 100), NUMERIC),
    "many-levels": (2_000, lambda n: as_text(inputs.categorical(n, 8, 4, 100)), CATEGORICAL + judged("lda", "knn")),
    "genes": (2_000, inputs.genes, [*NUMERIC, *judged("lda shrink=auto"), "compare", *SAVES, *EDITS[2:], "describe"]),
    "genotypes": (2_000, lambda n: inputs.categorical(60, n, 3, 3), [*CATEGORICAL, "compare"]),
    "few-intervals": (2_000, lambda n: inputs.intervals(60, n, 3), INTERVAL[:4]),
    "missing-numbers": (10_000, lambda n: with_gaps(inputs.numeric(n, 10, 3)), NUMERIC),
    "missing-categories": (2_000, lambda n: with_gaps(inputs.categorical(n, 15, 3, 4)), CATEGORICAL),
}
FEW_CASES = ("genes", "genotypes", "few-intervals")


def through_the_repl(script: str) -> float:
    ours, theirs = pty.openpty()
    start = time.perf_counter()
    environment = os.environ | {"TERM": "xterm", "DDA_HISTORY": str(WORK / "history")}
    with subprocess.Popen([DDA], cwd=WORK, stdin=theirs, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        seen = b""
        while b"dda> " not in seen:
            seen += os.read(ours, 1 << 16)
        os.write(ours, f"\x1b[200~{script}; quit\x1b[201~\r".encode())
        try:
            while os.read(ours, 1 << 16):
                pass
        except OSError:
            os.close(ours)
    return time.perf_counter() - start


def opening(size: int) -> str:
    return f'let quarter = {size // 4}; let file = "sweep{size}.parquet"; load "$file"'


def sweep(shape: str) -> None:
    large, make, statements = SHAPES[shape]
    sizes, columns = [1_000, large, 10 * large], []
    for size in sizes:
        make(size).write_parquet(WORK / f"sweep{size}.parquet")
        with kernels.started("dda") as (_, client):
            kernels.cell(client, opening(size))
            columns.append([kernels.cell(client, statement) for statement in statements])
            start = time.perf_counter()
            client.complete("qresid x", reply=True)
            columns[-1].append(time.perf_counter() - start)
    counted = "variables" if shape in FEW_CASES else "cases"
    print_heading(shape, *[f"{size:,} {counted}" for size in sizes])
    for statement, *times in zip([*statements, "(completion)"], *columns, strict=True):
        print_row(statement, *map(duration, times[:2]), duration(times[2]) + " !" * (times[2] > 15 * times[1]))
    scripts = ["; ".join([opening(size), *statements]) for size in sizes[:2]]
    runs = [run(script, "text") for script in scripts]
    print_row("all: kernel", *[duration(sum(times)) for times in columns])
    print_row("all: runner", *[f"{duration(done.seconds)}" for done in runs], "")
    print_row("all: REPL", *[duration(through_the_repl(script)) for script in scripts], "")


if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or SHAPES:
        sweep(name)
