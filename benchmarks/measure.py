"""What a process costs."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[1] / "build" / "gputally"


@dataclass
class Cost:
    cpu_seconds: float = 0
    peak_mib: float = 0

    def __add__(self, later: "Cost") -> "Cost":
        return Cost(self.cpu_seconds + later.cpu_seconds, max(self.peak_mib, later.peak_mib))


def cost_of(*line: object) -> Cost:
    """A child inherits its parent's peak memory, so a small program starts it."""
    timed = ["/usr/bin/time", "-f", "%U %S %M", *map(str, line)]
    done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    user, system, kib = map(float, done.stderr.splitlines()[-1].split())
    return Cost(user + system, kib / 1024)


def median_cost(costs: Sequence[Cost]) -> Cost:
    return Cost(
        statistics.median(cost.cpu_seconds for cost in costs),
        statistics.median(cost.peak_mib for cost in costs),
    )


def cost_so_far(pid: int) -> Cost:
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    peak = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]
    return Cost(sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), int(peak) / 1024)


def ours(*arguments: object) -> list[str]:
    return [str(PROGRAM), *map(str, arguments), "--config", os.devnull, "--tz", "UTC"]


def mib_in(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 2**20


def milliseconds_of(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - began)


def medians_by_turns(works: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """A busy spell on a shared machine then falls on all of them. The first round only warms up."""
    times = [[milliseconds_of(work) for work in works] for _ in range(rounds + 1)]
    return [statistics.median(own) for own in zip(*times[1:])]


def median_ms(work: Callable[[], object], rounds: int) -> float:
    return medians_by_turns([work], rounds)[0]
