"""Lists the statements of the sweep over the memory goal, each run as a process: benches/run memory [THREADS...]."""

import json
import os
import sys

from harness import helper, print_heading, print_row, run


def main(threads: list[str]) -> None:
    shares: dict[str, list[float]] = {count: [] for count in threads}
    print_heading("shape", "size", "script", "threads", "peak", "goal")
    for shape in json.loads(helper("memory_jobs")):
        for size, opening, script, numbers in json.loads(helper("memory_jobs", shape)):
            goal = 50 + 3 * 8 * numbers / 1e6
            for count in threads:
                os.environ["RAYON_NUM_THREADS"] = count
                peak = run(f"{opening}; {script}", "text").megabytes
                shares[count].append(peak / goal)
                if peak > goal:
                    print_row(shape, f"{size:,}", f"`{script}`", count, f"{peak:.0f} MB", f"{goal:.0f} MB")
    print_heading("threads", "jobs", "over the goal", "the most, as a share of the goal")
    for count, found in shares.items():
        print_row(count, len(found), sum(share > 1 for share in found), f"{max(found):.0%}")


if __name__ == "__main__":
    main(sys.argv[1:] or [str(os.cpu_count())])
