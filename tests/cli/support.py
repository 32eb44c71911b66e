"""What the tests of the built program share."""

import csv
import json
import os
import subprocess
from datetime import datetime, timezone
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("GPUTALLY_PROGRAM", ROOT / "build" / "gputally"))
TEN = int(datetime(2026, 3, 2, 10, tzinfo=timezone.utc).timestamp())


def find_shared():
    """It may be beside the checkout, or beside a link by which the checkout was reached."""
    # ./dev changes to the real folder, which leaves the link in OLDPWD.
    ways = (ROOT, __file__, os.environ.get("PWD", ROOT), os.environ.get("OLDPWD", ROOT))
    folders = [folder for way in map(Path, ways) for folder in (way, *way.parents)]
    places = [one.parent / "shared" for one in folders if os.path.realpath(one) == str(ROOT)]
    return next(filter(os.path.lexists, places), places[0])


SHARED = find_shared() / "data"

# Where the folder is there, whatever it lacks is a failure.
needs_shared = pytest.mark.skipif(not os.path.lexists(SHARED.parent), reason="../shared is absent")

BRANCHES = {
    "installed": ("unavailable", "available"),
    "available": ("unallocated", "allocated"),
    "allocated": ("unmeasured", "idle", "used"),
    "used": ("productive", "underfilled", "ungraded"),
}


def command(*arguments):
    return [str(PROGRAM), *map(str, arguments)]


def run(*arguments, status=0, **options):
    done = subprocess.run(
        command(*arguments), capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode in ((0, 1) if status is None else (status,)), done.stderr
    return done


def store_folder():
    """That of the test's store, or its local folder if it is on ClickHouse."""
    return next(Path(".state").glob("gputally/clickhouse/*"), Path(".store"))


def shown(*arguments, **options):
    return json.loads(run(*arguments, "--format", "json", **options).stdout)


def check_balance(figures):
    hours = figures["gpu_hours"]
    assert min(hours.values()) >= 0, hours
    for branch, parts in BRANCHES.items():
        assert hours[branch] == pytest.approx(sum(hours[part] for part in parts), rel=1e-12)
    assert hours["allocated"] == pytest.approx(sum(figures["match"].values()), rel=1e-12)
    for loss, causes in figures["causes"].items():
        assert all(part > 0 for part in causes.values()), causes
        assert hours[loss] == pytest.approx(sum(causes.values()), rel=1e-12)


def report(*arguments):
    """Every report that any test makes must balance, as must each of its groups."""
    books = json.loads(run("report", *arguments, "--format", "json").stdout)
    for figures in (books, *books["groups"]):
        check_balance(figures)
    return books


def findings(*arguments):
    """Every finding that any test gets must be whole, and the list in order of cost."""
    found = json.loads(run("findings", *arguments, "--format", "json").stdout)["findings"]
    for finding in found:
        assert finding["evidence"] and finding["next_step"] and finding["from"] <= finding["to"]
        assert 0 <= finding["gpu_hours"] <= finding["affected_gpu_hours"] * (1 + 1e-9)
        assert "nan" not in finding["evidence"].split()
    measured = [one for one in found if one["rule"] not in ("no_owner", "purpose_expired")]
    sizes = [finding["gpu_hours" if finding["cost"] is None else "cost"] for finding in measured]
    assert sizes == pytest.approx(sorted(sizes, reverse=True))
    return found


def job(*arguments):
    shown = json.loads(run("job", *arguments, "--format", "json").stdout)
    check_balance(shown)
    return shown


def figures(books):
    return {name: value for name, value in books.items() if name != "warnings"}


def groups(books):
    return {",".join(group["key"].values()): group["gpu_hours"] for group in books["groups"]}


def write_table(path, header, rows):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])
    return path
