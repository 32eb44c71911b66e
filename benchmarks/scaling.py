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


def print_year(folder: Path, nodes: int) -> None:
    """A report reads sums, whose size does not depend on how often the cards were sampled."""
    times = []
    for days in (DAYS, 365):
        simulate(folder / str(days), nodes, days, "--interval", "2h")
        import_afresh(folder / str(days))
        span = ("--from", START, "--to", START + days * 86400)
        report = ours(
            "report",
            "--by",
            "project",
            "--format",
            "csv",
            *span,
            "--store",
            folder / str(days) / "store",
        )
        times.append(median_ms(lambda: subprocess.run(report, capture_output=True, check=True), 21))
    print(
        f"idle hours by project of {8 * nodes} cards: {times[0]:.1f} ms for {DAYS} days,"
        f" {times[1]:.1f} ms for a year, {times[1] / times[0]:.1f} times as long"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--year-nodes", type=int, default=16)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        print_growth(Path(name))
        print_year(Path(name), options.year_nodes)


if __name__ == "__main__":
    main()
