"""Four public traces, and the figures that they must give."""

import csv
import io
import json
import re
import tarfile

import pytest
from fleets import scenarios
from support import ROOT, SHARED, TEN, findings, groups, needs_shared, report, run, write_table

pytestmark = needs_shared
TRACES = SHARED / "traces"


def check_replays(jobs, books):
    for one in scenarios("--order", "fifo", "--placement", "spread").values():
        assert (one["jobs"], one["jobs_never_started"]) == (jobs, 0)
        assert one["gpu_hours"]["allocated"] == pytest.approx(books["gpu_hours"]["allocated"])


def test_microsoft_itp():
    rows = []
    with tarfile.open(TRACES / "msft-itp-elasticflow" / "raw-traces.tar.gz") as archive:
        for name in (name for name in archive.getnames() if name.endswith(".csv")):
            for job in csv.DictReader(io.TextIOWrapper(archive.extractfile(name))):
                start = TEN + int(job["submission_time"])  # The trace has no start times.
                rows.append(
                    (job["job_id"], start, start + int(job["duration"]), job["num_gpu"], name)
                )
    run("import", write_table("jobs.csv", "job,start,end,gpus,cluster", rows))
    books = report("--by", "job")
    assert len(books["groups"]) == 69_351
    assert books["gpu_hours"]["allocated"] == pytest.approx(1_632_719.7, abs=0.05)
    assert books["installed_is_lower_bound"]
    check_replays(69_351, books)


def test_alibaba_openb():
    def read(name):
        return csv.DictReader((TRACES / "alibaba-v2023-openb" / name).read_text().splitlines())

    nodes = [(n["sn"], n["gpu"], n["model"]) for n in read("openb_node_list_all_node.csv")]
    pods = [
        (
            pod["name"],
            TEN + int(pod["creation_time"]),
            pod["scheduled_time"] and TEN + int(pod["scheduled_time"]),
            TEN + int(pod["deletion_time"]),
            int(pod["num_gpu"]) * int(pod["gpu_milli"]) / 1000,
        )
        for pod in read("openb_pod_list_default.csv")
    ]
    run(
        "import",
        write_table("cards.csv", "node,gpus,gpu_model", nodes),
        write_table("jobs.csv", "job,submit,start,end,gpus", pods),
    )
    books = report()
    assert (books["fleet"]["cards"], books["fleet"]["nodes"]) == (6212, 1213)
    assert books["gpu_hours"]["allocated"] == pytest.approx(51_470.67, abs=0.005)
    assert not books["installed_is_lower_bound"]
    check_replays(sum(1 for _, _, start, _, gpus in pods if start and gpus), books)


def test_stepfun_faults():
    begun, faults = {}, []
    for event in json.loads((TRACES / "stepfun-infinitehbd" / "fault_trace.json").read_text()):
        node, time = event["node_id"], TEN + event["event_time"] * 86400
        if event["event_type"] == "fault_start":
            begun.setdefault(node, []).append(time)
        else:
            faults.append((node, begun[node].pop(0), time, "faulty"))
    nodes = [*begun, *(f"sound{number}" for number in range(400 - len(begun)))]
    write_table("cards.csv", "node,gpus", [(node, 8) for node in nodes])
    write_table("outages.csv", "node,from,to,state", faults)
    assert "584 outages" in run("import", "cards.csv", "outages.csv").stderr
    books = report("--by", "node")
    assert sum(hours["unavailable"] > 0 for hours in groups(books).values()) <= len(begun) == 231
    assert books["causes"]["unavailable"]["faulty"] / 8 / 24 == pytest.approx(3231.32, abs=0.005)


def test_philly_and_its_report_in_the_readme():
    zone = ("--tz", "America/Los_Angeles")
    run("import", TRACES / "philly", *zone)
    books = report("--by", "job")
    hours = books["gpu_hours"]
    assert len(books["groups"]) == 5910
    assert hours["allocated"] == pytest.approx(761_413.07, abs=0.005)
    assert hours["used"] + hours["idle"] == pytest.approx(5356.9, abs=0.05)
    assert hours["used"] == pytest.approx(2930.7, abs=0.05)
    assert books["idle_rate"] == pytest.approx(0.453, abs=0.0005)
    shown = run("report", *zone, "--by", "project")
    assert "coverage is 0.7%" in shown.stderr
    assert shown.stdout + shown.stderr in (ROOT / "README.md").read_text()
    assert findings("--rule", "clock_offset") == findings("--severity", "waste") == []


def test_philly_in_the_wrong_zone():
    (finding,) = findings(TRACES / "philly", "--tz", "UTC", "--rule", "clock_offset")
    # Its samples lie on both sides of a change of the clocks.
    assert (
        re.search("if it is [78] h later", finding["evidence"]) and "west" in finding["next_step"]
    )
