"""Running and timing dda. Imports nothing large, so that a child's peak memory is its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
DDA = str(HERE.parent / "target" / "release" / "dda")
WORK = HERE.parent / "target" / "bench"


@dataclass
class Run:
    seconds: float
    megabytes: float
    output: str

    def rows(self, name: str) -> list[dict[str, Any]]:
        """The rows of the last table of this name, from a run with JSON output."""
        objects = [json.loads(line) for line in self.output.splitlines()]
        rows: list[dict[str, Any]] = [found for found in objects if found.get("name") == name][-1]["rows"]
        return rows


def run(script: str, output: str = "json") -> Run:
    """Runs dda once, as a whole process."""
    WORK.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile("w+") as out:
        start = time.perf_counter()
        child = subprocess.Popen([DDA, "--format", output, "-e", script], cwd=WORK, stdout=out, stderr=out)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = status
        out.seek(0)
        text = out.read()
    if status != 0:
        raise RuntimeError(f"{script}\n{text[-600:]}")
    return Run(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6, text)


def fastest(script: str, output: str = "json") -> Run:
    """The best of as many runs as fill two seconds, and at least four, with the highest peak of memory."""
    runs: list[Run] = []
    while len(runs) < 4 or sum(done.seconds for done in runs) < 2:
        runs.append(run(script, output))
    return Run(min(done.seconds for done in runs), max(done.megabytes for done in runs), runs[0].output)


def helper(module: str, *arguments: str) -> str:
    """Runs another of these scripts in a process of its own."""
    WORK.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, str(HERE / f"{module}.py"), *arguments]
    return subprocess.run(command, cwd=WORK, check=True, stdout=subprocess.PIPE, text=True).stdout


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def print_row(*cells: object) -> None:
    print("| " + " | ".join(str(cell) for cell in cells) + " |", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
