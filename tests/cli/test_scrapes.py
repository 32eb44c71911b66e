"""A line that repeats the last scrape's is read on a quicker path, which must give the same."""

import csv
import random
from pathlib import Path

import pytest
from support import run

START_MS = 1772409600_000
LONG_NAME = "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE_OF_ANOTHER_KIND"


@pytest.fixture(autouse=True, params=["", "-AVX2"], ids=["best", "plain"])
def processor(request, monkeypatch):
    monkeypatch.setenv("GLIBC_TUNABLES", f"glibc.cpu.hwcaps={request.param}")


def line(metric, value, stamp, gpu=0):
    return f'{metric}{{gpu="{gpu}",Hostname="n1"}} {value} {stamp}\n'


def steady(metric, values):
    return [line(metric, value, START_MS + 30_000 * at) for at, value in enumerate(values)]


def samples_of(lines):
    Path("gpus.prom").write_text("".join(lines))
    run("import", "gpus.prom", "--replace")
    run("export", "tables")
    return list(csv.DictReader(Path("tables/samples.csv").read_text().splitlines()))


def test_gives_what_lines_in_no_order_do():
    dice = random.Random(1)
    metrics = ["DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", LONG_NAME]
    lines = [
        # Some have a time of their own, as they do through federation.
        line(metric, round(dice.random(), dice.randrange(9)), stamp + dice.choice([0, 0, 7]), gpu)
        for stamp in range(START_MS, START_MS + 3_600_000, 30_000)
        for metric in metrics
        for gpu in range(100)
        if dice.random() < 0.99
    ]
    in_order = samples_of(lines)
    Path("tables").rename("earlier")
    assert len(in_order) > 12_000
    assert samples_of(dice.sample(lines, len(lines))) == in_order


@pytest.mark.parametrize(
    "metric, column, marker, kept",
    [
        ("DCGM_FI_PROF_PCIE_RX_BYTES", "pcie_rx_bytes_s", 2**47, 2**31 - 16),
        ("DCGM_FI_DEV_FB_USED", "memory_used_mib", 2**31 - 16, 2**31 - 17),
    ],
)
def test_a_marker_is_blank_and_a_large_reading_is_kept(metric, column, marker, kept):
    values = [sample[column] for sample in samples_of(steady(metric, [1, kept, marker, 1, 1, 1]))]
    assert values[:4] == ["1", str(kept), "", "1"]


@pytest.mark.parametrize("stamp", ["12", "9" * 13, "9" * 40, "1772409600000x"])
def test_a_wrong_time_is_named_by_its_line(stamp):
    lines = steady("DCGM_FI_DEV_GPU_UTIL", [50] * 20)
    lines[9] = line("DCGM_FI_DEV_GPU_UTIL", 50, stamp)
    Path("gpus.prom").write_text("".join(lines))
    assert "gpus.prom:10:" in run("import", "gpus.prom", "--strict", status=1).stderr
    done = run("import", "gpus.prom")
    assert "skipped 1 damaged row (line 10)" in done.stderr
    assert "19 readings" in done.stdout + done.stderr
