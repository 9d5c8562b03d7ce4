"""Makes the inputs of one shape of the sweep, and prints its statements as whole scripts, with their sizes."""

import json
import re
import sys
from collections.abc import Iterator

import polars as pl
from harness import WORK
from sweep import SHAPES, opening


def scripts(statements: list[str]) -> Iterator[str]:
    """Each statement after those that it needs: the last fit, and a figure to save."""
    fit: list[str] = []
    for statement in statements:
        figure = ["classmap"] * statement.startswith('save "')
        yield "; ".join([*(() if "fit " in statement else fit), *figure, statement])
        if statement.startswith("fit "):
            fit = statement.split("; ")[:1]


def numbers(data: pl.DataFrame, script: str) -> int:
    """The data; each case's posteriors and distances, from each model; and the covariances of lda and qda."""
    sizes = data["class"].value_counts()["count"].to_list()
    predictors = data.drop("class")
    terms = sum(column.n_unique() - 1 if column.dtype == pl.String else 1 for column in predictors)
    compares = "compare" in script
    by_class = sizes if compares or "qda" in script else []
    covariances = [data.height, *by_class] if compares or re.search("lda|qda", script) else []
    results = data.height * len(sizes) * (4 if compares else 2) + sum(terms * min(terms, n) for n in covariances)
    return int(data.height * data.width + results)


def jobs(shape: str) -> Iterator[tuple[int, str, str, int]]:
    large, make, statements = SHAPES[shape]
    for size in (1_000, large, 10 * large):
        data = make(size)
        data.write_parquet(WORK / f"sweep{size}.parquet")
        for script in scripts(statements):
            yield size, opening(size), script, numbers(data, script)


if __name__ == "__main__":
    loaded = [shape for shape in SHAPES if shape != "simulated"]
    print(json.dumps(list(jobs(sys.argv[1])) if sys.argv[1:] else loaded))
