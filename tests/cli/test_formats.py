"""A store of each format version opens whole."""

import csv
import subprocess
from datetime import datetime
from pathlib import Path

import pytest
from support import ROOT, TEN, report, run, write_table


def open_store(version):
    Path("old").mkdir()
    fixture = ROOT / "tests" / "fixtures" / "stores" / f"format-{version}.db.zst"
    subprocess.run(["zstd", "-dq", fixture, "-o", "old/gputally.db"], check=True)
    return "--store", "old"


def exported(table):
    run("export", "tables", "--store", "old")
    return list(csv.DictReader(Path(f"tables/{table}.csv").read_text().splitlines()))


def test_a_store_of_format_1_opens_whole():
    causes = report(*open_store(1))["causes"]
    assert causes["idle"] == {"hoarding": 3} and causes["unavailable"] == {"drained": 1}
    values = [row["value"] for row in exported("signals")]
    assert values == ["0.5", "1.5", "2.5", "3.5", "4.5", "5.5", ""]


def test_a_store_of_format_2_opens_whole():
    causes = report(*open_store(2))["causes"]
    assert causes["idle"] == {"hoarding": 3}
    assert causes["unallocated"] == {"reserved": 1, "no_demand": 2}
    assert [row["value"] for row in exported("signals")] == ["0.5", "1.5", "2.5"]


def test_a_store_of_format_3_opens_whole():
    books = report(*open_store(3), "--by", "job", "--from", "2026-03-02", "--to", "2026-03-04")
    assert books["groups"][0]["causes"]["idle"] == {"hoarding": 3}
    (job,) = exported("jobs")
    assert (job["owner"], job["service_account"]) == ("CronJob/nightly", "robot")


def test_a_store_of_format_8_opens_whole_and_takes_more():
    store = open_store(8)
    assert report(*store)["gpu_hours"]["allocated"] == 40 * 24 + 3
    assert [row["job"] for row in exported("jobs") if not row["start"]] == ["waiting"]
    late = write_table("late.csv", "job,start,end,node,gpus", [("late", TEN, TEN + 3600, "n2", 1)])
    run("import", late, *store)
    assert report(*store)["gpu_hours"]["allocated"] == 40 * 24 + 4
    run("store", "check", *store)


def readings(card, step):
    """Formats 5 to 7 have these: scattered, in levels, climbing, constant, multiple and blank."""
    noise = step * step * 7919 % 1009
    works = step // 20 % 2
    return {
        "util": 100 * works,
        "power_w": (60_000 + 540_000 * works + noise) / 1000,
        "sm_active": works / (1 + noise / 1009),
        "memory_used_mib": 300 * step + noise % 3,
        "temp_c": None if step % 17 == 0 else 40 + noise % 11,
        "sm_clock_mhz": 1980 - 15 * card * (noise % 20),
    }


@pytest.mark.parametrize("version, cards", [(5, 1), (6, 1), (7, 2)])
def test_every_sample_comes_back_from_each_encoding(version, cards):
    store = open_store(version)
    rows = exported("samples")
    assert len(rows) == 240 * cards
    for at, row in enumerate(sorted(rows, key=lambda row: row["gpu"])):
        card, step = divmod(at, 240)
        time = datetime.fromisoformat(row["time"]).timestamp()
        assert time == pytest.approx(TEN + 30 * step + step % 7 / 1000, abs=1e-4)
        expected = readings(card, step)
        assert {name: float(row[name]) if row[name] else None for name in expected} == expected
    (group,) = report(*store, "--by", "project")["groups"]
    assert group["key"] == {"project": "vision"}
    assert group["gpu_hours"]["idle"] == pytest.approx(cards, abs=0.01)
    run("store", "check", *store)
