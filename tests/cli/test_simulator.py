import json
import sys
from pathlib import Path

import pytest
from support import ROOT, figures, groups, report, run

sys.path.insert(0, str(ROOT / "benchmarks"))
import accuracy  # noqa: E402


def test_sacct_records_alone_come_close_to_the_truth(tmp_path):
    measured = accuracy.measure(tmp_path, seed=7, nodes=32, days=7, interval="30s")
    assert measured.allocated_error == pytest.approx(0, abs=1e-12)
    assert abs(measured.idle_error) < 0.001
    assert abs(measured.worst_project_idle_error) < 0.01
    assert measured.right_job >= 0.95


def test_tables_give_the_truth_and_mix_with_the_other_formats():
    run("simulate", "fleet", "--nodes", 16, "--days", 4)
    truth = json.loads(Path("fleet/truth.json").read_text())
    span = ("--from", truth["from"], "--to", truth["to"])
    books = report("fleet/tables", *span)
    for leaf in ("installed", "unavailable", "allocated"):
        assert books["gpu_hours"][leaf] == pytest.approx(truth["gpu_hours"][leaf], rel=1e-12)
    assert books["gpu_hours"]["idle"] == pytest.approx(truth["gpu_hours"]["idle"], rel=0.001)
    for project, hours in groups(books).items():
        assert hours["allocated"] == pytest.approx(
            truth["projects"][project]["allocated"], rel=1e-12
        )
        assert hours["idle"] == pytest.approx(truth["projects"][project]["idle"], rel=0.01)
    assert figures(report("fleet", *span)) == figures(books)


def test_a_processor_without_avx2_gives_the_same_books(monkeypatch):
    run("simulate", "fleet", "--nodes", 2, "--days", 1, "--only", "slurm")
    books = report("fleet/slurm", "--by", "job")
    assert books["gpu_hours"]["idle"] > 0
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.cpu.hwcaps=-AVX2")
    assert figures(report("fleet/slurm", "--by", "job")) == figures(books)


def test_a_seed_always_gives_the_same_fleet():
    for folder, seed in (("a", 3), ("b", 3), ("c", 4)):
        run("simulate", folder, "--seed", seed, "--nodes", 2, "--days", 0.2, "--no-compress")
    a, b, c = (Path(folder, "slurm/dcgm-exporter.prom").read_bytes() for folder in "abc")
    assert a == b != c


def test_the_demo_says_that_it_is_simulated_and_leaves_the_store_alone():
    shown = run("demo", "--nodes", 2).stdout
    assert "simulated" in shown.splitlines()[0] and "└─ allocated" in shown
    assert not Path(".store").exists()
    run("demo", "--nodes", 2, "--store", "kept")
    assert run("report", "--store", "kept").stdout in shown
    assert "not empty" in run("demo", "--nodes", 2, "--store", "kept", status=1).stderr
