"""Times `plan replay`, as a whole process, on ever more jobs of a fleet of 10,000 cards."""

import argparse
import heapq
import json
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[1] / "build" / "gputally"
START = 1772409600
NODES = 1250
SIZES = (1, 1, 1, 1, 1, 1, 2, 2, 4, 8, 8, 16, 64)
MEDIAN_SECONDS = 1200
RUNS = {
    "backfill": "--baseline backfill --order fifo",
    "overloaded": "--remove-nodes 250",
    "all": "--order first-fit --placement spread --cap 400",
}


def write_jobs(folder: Path, count: int) -> None:
    """They ask for 90% of the fleet. The record is of one queue that ignores nodes."""
    chance = random.Random(1)
    mean_seconds = MEDIAN_SECONDS * 1.65
    rate = 0.9 * 8 * NODES / (sum(SIZES) / len(SIZES) * mean_seconds)
    submit, start, free = float(START), START, 8 * NODES
    ends: list[tuple[int, int]] = []
    with (folder / "jobs.csv").open("w") as jobs:
        jobs.write("job,submit,start,end,gpus,project,time_limit_s\n")
        for job in range(count):
            submit += chance.expovariate(rate)
            cards, seconds = (
                chance.choice(SIZES),
                int(MEDIAN_SECONDS * chance.lognormvariate(0, 1)) + 1,
            )
            start = max(start, int(submit))
            while free < cards:
                end, freed = heapq.heappop(ends)
                start, free = max(start, end), free + freed
            free -= cards
            heapq.heappush(ends, (start + seconds, cards))
            limit = int(seconds * chance.uniform(1, 4))
            times = f"{int(submit)},{start},{start + seconds}"
            jobs.write(f"{job},{times},{cards},team{chance.randrange(40)},{limit}\n")
    (folder / "cards.csv").write_text("node,gpus\n" + "".join(f"n{n},8\n" for n in range(NODES)))


def timed(folder: Path, *arguments: str) -> tuple[float, float, bytes]:
    """Gives the seconds, the peak memory in MiB and the output."""
    began = time.monotonic()
    line = [str(PROGRAM), *arguments, "--store", "store", "--config", os.devnull]
    process = subprocess.Popen(line, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert process.stdout
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise RuntimeError(f"{line} failed")
    return time.monotonic() - began, usage.ru_maxrss / 1024, output


def measure(folder: Path, count: int) -> None:
    if not (folder / "store").exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_jobs(folder, count)
        print(f"{count:9,}  import      {timed(folder, 'import', 'jobs.csv', 'cards.csv')[0]:7.1f}")
    for name, flags in RUNS.items():
        seconds, mib, output = timed(folder, "plan", "replay", "--format", "json", *flags.split())
        scenarios = json.loads(output)["scenarios"]
        assert all(one["jobs"] == count and one["jobs_never_started"] == 0 for one in scenarios)
        each = 1e6 * seconds / count / len(scenarios)
        print(
            f"{count:9,}  {name:10}  {seconds:7.1f}  {len(scenarios):9}  {each:8.1f}  {mib:5.0f}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--jobs", type=int, nargs="+", default=[125_000, 250_000, 500_000, 1_000_000]
    )
    parser.add_argument("--keep", type=Path, help="a folder for the stores, to use them again")
    options = parser.parse_args()
    print("     jobs  run         seconds  scenarios  µs a job    MiB")
    with tempfile.TemporaryDirectory() as temporary:
        for count in options.jobs:
            measure((options.keep or Path(temporary)) / str(count), count)


if __name__ == "__main__":
    main()
