"""Measures the books against the simulator's truth, from sacct records that name no cards."""

import argparse
import json
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PROGRAM = Path(__file__).resolve().parent.parent / "build" / "gputally"

Json = dict[str, Any]


@dataclass
class Accuracy:
    """Errors are relative. The last three are shares of card-hours on shared nodes."""

    allocated_error: float
    idle_error: float
    worst_project_idle_error: float
    right_job: float
    right_card: float
    apportioned: float


def gputally(*arguments: object) -> str:
    command = [str(PROGRAM), *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def error(measured: Json, truth: Json, figure: str) -> float:
    return float(measured[figure] / truth[figure] - 1)


def match_shares(
    groups: list[Json], truth: Json, cards_per_node: int
) -> tuple[float, float, float]:
    """Judges the hours of jobs that held less than a whole node.

    Hours are on the right card if the job held that very card. They go to the right job if that
    is so, or if the job never touched its own card and was given another that no job worked on.
    Apportioned hours count as neither.
    """
    hours: dict[str, float] = defaultdict(float)
    spare = {name: job["untouched_cards"] for name, job in truth["jobs"].items()}
    for group in groups:
        key, figures = group["key"], group["gpu_hours"]
        if key["match"] != "apportioned" and key["card"] in truth["jobs"][key["job"]]["cards"]:
            spare[key["job"]] -= figures["used"] == 0
    for group in groups:
        key, figures = group["key"], group["gpu_hours"]
        job = truth["jobs"][key["job"]]
        if len(job["cards"]) >= cards_per_node:
            continue
        if key["match"] == "apportioned":
            verdict = "apportioned"
        elif key["card"] in job["cards"]:
            verdict = "right"
        elif figures["used"] == 0 and spare[key["job"]] > 0:
            spare[key["job"]] -= 1
            verdict = "alike"
        else:
            verdict = "wrong"
        hours[verdict] += figures["allocated"]
    total = sum(hours.values())
    right = hours["right"] / total
    return right + hours["alike"] / total, right, hours["apportioned"] / total


def measure(folder: Path, seed: int, nodes: int, days: float, interval: str) -> Accuracy:
    fleet, store = folder / "fleet", folder / "store"
    gputally(
        "simulate",
        fleet,
        "--only",
        "slurm",
        "--seed",
        seed,
        "--nodes",
        nodes,
        "--days",
        days,
        "--interval",
        interval,
    )
    gputally("import", fleet / "slurm", "--store", store)
    truth = json.loads((fleet / "truth.json").read_text())

    def report(keys: str) -> Json:
        books: Json = json.loads(
            gputally(
                "report",
                "--store",
                store,
                "--by",
                keys,
                "--format",
                "json",
                "--from",
                truth["from"],
                "--to",
                truth["to"],
            )
        )
        return books

    books = report("project")
    projects = [
        error(group["gpu_hours"], truth["projects"][group["key"]["project"]], "idle")
        for group in books["groups"]
    ]
    return Accuracy(
        error(books["gpu_hours"], truth["gpu_hours"], "allocated"),
        error(books["gpu_hours"], truth["gpu_hours"], "idle"),
        max(projects, key=abs),
        *match_shares(report("job,card,match")["groups"], truth, cards_per_node=8),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103, 104, 105])
    parser.add_argument("--nodes", type=int, default=32)
    parser.add_argument("--days", type=float, default=7)
    parser.add_argument("--interval", default="30s")
    options = parser.parse_args()
    print(
        "| Seed | Allocated | Idle | Idle, worst project | Right job | Right card | Apportioned |"
    )
    print("|---|---|---|---|---|---|---|")
    for seed in options.seeds:
        with tempfile.TemporaryDirectory() as folder:
            a = measure(Path(folder), seed, options.nodes, options.days, options.interval)
        print(
            f"| {seed} | {abs(a.allocated_error):.4%} | {a.idle_error:+.3%} "
            f"| {a.worst_project_idle_error:+.2%} | {a.right_job:.1%} | {a.right_card:.1%} "
            f"| {a.apportioned:.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
