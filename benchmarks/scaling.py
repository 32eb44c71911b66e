"""How import, diagnosis and a report grow with the cards and with the days."""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

from measure import Cost, cost_of, median_cost, median_ms, ours

NODES, DAYS = 8, 2
ROUNDS = 5
START = 1772409600
DAY = 86400


def simulate(folder: Path, nodes: int, days: int, *flags: object) -> None:
    fleet = ("--nodes", nodes, "--days", days, "--only", "slurm")
    subprocess.run(ours("simulate", folder, *fleet, *flags), check=True)


def import_afresh(folder: Path) -> Cost:
    """Importing includes the ledger and the diagnosis."""
    shutil.rmtree(folder / "store", ignore_errors=True)
    return cost_of(*ours("import", folder / "slurm", "--store", folder / "store"))


def print_growth(folder: Path) -> None:
    sizes = {"base": (NODES, DAYS), "cards": (10 * NODES, DAYS), "days": (NODES, 10 * DAYS)}
    for name, size in sizes.items():
        simulate(folder / name, *size)
    # They take turns, so that a busy spell on a shared machine falls on all of them.
    rounds = [[import_afresh(folder / name) for name in sizes] for _ in range(ROUNDS)]
    base, *larger = map(median_cost, zip(*rounds))
    print(
        f"{8 * NODES} cards, {DAYS} days: {base.cpu_seconds:.1f} s of CPU, {base.peak_mib:.0f} MiB"
    )
    for name, cost in zip(("cards", "days"), larger):
        print(
            f"ten times the {name}: {cost.cpu_seconds / base.cpu_seconds:.1f} times the CPU,"
            f" {cost.peak_mib / base.peak_mib:.2f} times the memory"
        )


def report_ms(folder: Path, days: int) -> float:
    span = ("--from", START, "--to", START + days * DAY)
    report = ours(
        "report", "--by", "project", "--format", "csv", *span, "--store", folder / "store"
    )
    return median_ms(lambda: subprocess.run(report, capture_output=True, check=True), 21)


def add_a_job_to_each_node(folder: Path, nodes: int, days: int) -> Cost:
    """As a nightly import or a server's round does."""
    end = START + days * DAY
    rows = (f"late{n},{end - 60},{end},gpu{n:03},1,simulated\n" for n in range(1, nodes + 1))
    (folder / "late.csv").write_text("job,start,end,node,gpus,cluster\n" + "".join(rows))
    return cost_of(*ours("import", folder / "late.csv", "--store", folder / "store"))


def print_year(folder: Path, nodes: int) -> None:
    """Sums and jobs do not depend on how often the cards were sampled."""
    times = []
    for days in (DAYS, 365):
        own = folder / str(days)
        simulate(own, nodes, days, "--interval", "2h")
        first = import_afresh(own)
        times.append(report_ms(own, days))
        later = add_a_job_to_each_node(own, nodes, days)
        derived = cost_of(*ours("store", "rebuild", "--store", own / "store"))
        print(
            f"{8 * nodes} cards, {days} days: {first.peak_mib:.0f} MiB to import,"
            f" {derived.peak_mib:.0f} MiB to derive the ledger alone,"
            f" {times[-1]:.1f} ms for idle hours by project,"
            f" {later.cpu_seconds:.2f} s of CPU to add a job to each node"
        )
    print(f"a report on a year takes {times[1] / times[0]:.1f} times as long")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--year-nodes", type=int, default=16)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        print_growth(Path(name))
        print_year(Path(name), options.year_nodes)


if __name__ == "__main__":
    main()
