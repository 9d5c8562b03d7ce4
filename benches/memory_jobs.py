"""Makes the inputs of one shape of the sweep, and prints its statements as whole scripts, with their sizes."""

import json
import re
import sys
from collections.abc import Iterator

import polars as pl
from harness import WORK, run
from sweep import SHAPES, opening


def scripts(statements: list[str]) -> Iterator[str]:
    """Each statement after those that it needs: the last fit, and a figure to save."""
    fit: list[str] = []
    for statement in statements:
        figure = ["classmap"] * statement.startswith('save "')
        stands_alone = "fit " in statement or statement.startswith("load model")
        yield "; ".join([*(() if stands_alone else fit), *figure, statement])
        if statement.startswith("fit "):
            fit = statement.split("; ")[:1]


def held(value: object) -> int:
    """The numbers in some JSON of a model file, where a long string packs them at 8 bytes or fewer each."""
    match value:
        case dict():
            return held(list(value.values()))
        case list():
            return sum(map(held, value))
        case str():
            return len(value) * 3 // 32 if len(value) > 10_000 else 0
    return 1


def numbers(data: pl.DataFrame, start: str, script: str) -> int:
    """The data, and the results: posteriors and distances, or each compared model's posteriors; and the model."""
    sizes = data["class"].value_counts()["count"].to_list()
    terms = sum(column.n_unique() - 1 if column.dtype == pl.String else 1 for column in data.drop("class"))
    compared = [row["model"] for row in run(f"{start}; {script}").rows("compare")] if "compare" in script else []
    models = " ".join([script, *compared])
    covariances = [data.height] * bool(re.search("lda|qda|ifda", models)) + sizes * ("qda" in models)
    model = sum(terms * min(terms, cases) for cases in covariances)
    if "save model" in script:
        run(f"{start}; {script}")
    if '"m.json"' in script:
        model = max(model, held(json.loads((WORK / "m.json").read_text())))
    return int(data.height * (data.width + len(sizes) * max(2, len(compared))) + model)


def jobs(shape: str) -> Iterator[tuple[int, str, str, int]]:
    large, make, statements = SHAPES[shape]
    for size in (1_000, large, 10 * large):
        data = make(size)
        data.write_parquet(WORK / f"sweep{size}.parquet")
        for script in scripts(statements):
            yield size, opening(size), script, numbers(data, opening(size), script)


if __name__ == "__main__":
    loaded = [shape for shape in SHAPES if shape != "simulated"]
    print(json.dumps(list(jobs(sys.argv[1])) if sys.argv[1:] else loaded))
