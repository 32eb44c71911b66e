"""Every check that needs an NVIDIA GPU with nothing else on it. `./dev gpu` runs them."""

import json
import os
import subprocess
from pathlib import Path

import pytest

PROGRAM = Path(__file__).resolve().parents[2] / "build" / "gputally"


@pytest.fixture(autouse=True)
def own_store(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUTALLY_STORE", str(tmp_path))
    monkeypatch.setenv("GPUTALLY_CONFIG", os.devnull)


def gputally(*arguments):
    return json.loads(subprocess.check_output([PROGRAM, *arguments]))


def nvidia_smi(fields):
    line = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    return [row.split(", ") for row in subprocess.check_output(line, text=True).splitlines()]


def test_the_agent_sees_the_cards_that_nvidia_smi_does():
    cards = gputally("top", "--once", "--format", "json")["cards"]
    theirs = nvidia_smi("index,name,memory.total,temperature.gpu")
    assert len(cards) == len(theirs) > 0
    for card, (index, name, memory, celsius) in zip(cards, theirs):
        assert (card["gpu"], card["gpu_model"]) == (int(index), name)
        assert card["readings"]["memory_total_mib"] == pytest.approx(float(memory), abs=1)
        assert card["readings"]["temp_c"] == pytest.approx(float(celsius), abs=5)


def test_every_test_of_the_benchmark_is_right_and_under_the_peak():
    results = gputally("bench", "--duration", "5s", "--format", "json")["results"]
    assert len(results) == len(nvidia_smi("index"))
    for test in (test for result in results for test in result["tests"]):
        assert test["status"] == "ok" and test["clock_mhz"]["mean"] > 0
        assert test["share_of_peak"] is None or 0 < test["share_of_peak"] < 1.1


def test_the_agent_sees_the_benchmarks_work(tmp_path):
    load = [
        PROGRAM,
        "bench",
        "--gpu",
        "0",
        "--only",
        "matmul_fp16",
        "--duration",
        "40s",
        "--no-store",
    ]
    subprocess.run(
        [PROGRAM, "run", "--format", "json", "-o", tmp_path / "books.json", "--", *load], check=True
    )
    hours = json.loads((tmp_path / "books.json").read_text())["gpu_hours"]
    assert hours["used"] > 0.7 * hours["allocated"] > 30 / 3600 * 0.7
