"""`import --replace`, `store imports` and `store remove` take away what was meant, and no more."""

from pathlib import Path

import pytest
from live import exported
from support import TEN, groups, report, run, shown, write_table

pytestmark = pytest.mark.both_stores


def hours_by(key, figure="allocated"):
    return {name: own[figure] for name, own in groups(report("--by", key)).items() if own[figure]}


def log_of(minutes, util=100):
    rows = [f"2026/03/02 10:{minute:02}:00.000, 0, {util} %\n" for minute in range(minutes + 1)]
    Path("log.csv").write_text("timestamp, index, utilization.gpu [%]\n" + "".join(rows))
    return "log.csv"


def jobs_of(hours, node="n1"):
    return write_table(
        "jobs.csv", "job,start,end,node,gpus", [(f"on-{node}", TEN, TEN + 3600 * hours, node, 1)]
    )


def imports():
    return shown("store", "imports")["imports"]


def test_replace_keeps_the_same_bytes_of_other_nodes():
    for node in ("n1", "n2", "n3"):
        said = run("import", log_of(30), "--node", node, "--replace").stderr
    assert "nothing was replaced" in said and "store remove" in said
    (wrong,) = [one for one in imports() if one["node"] == "n3"]
    said = run("import", "log.csv", "--node", "n3", "--tz", "Asia/Tokyo", "--replace").stderr
    assert f"removed the earlier import {wrong['id']} ({wrong['name']} with --node n3" in said
    assert [one["node"] for one in imports()] == ["n3", "n2", "n1"]
    assert report()["from"].startswith("2026-03-02T01") and report()["fleet"]["nodes"] == 3


def test_replace_keeps_what_other_clusters_and_nodes_had_at_that_path():
    run("import", jobs_of(1), "--cluster", "east")
    run("import", jobs_of(2), "--cluster", "west", "--replace")
    run("import", jobs_of(4, "n2"), "--cluster", "west", "--replace")
    assert hours_by("cluster,node") == {"east,n1": 1, "west,n1": 2, "west,n2": 4}
    run("import", jobs_of(0.5), "--cluster", "east", "--replace")
    run("import", jobs_of(1.5), "--cluster", "west", "--replace")
    assert hours_by("cluster,node") == {"east,n1": 0.5, "west,n1": 1.5, "west,n2": 4}


def test_replace_supplies_a_node_that_was_left_out():
    run("import", log_of(30))
    run("import", "log.csv", "--node", "n1", "--replace")
    assert list(hours_by("node")) == ["n1"]


def test_an_import_is_removed_only_after_a_preview():
    run("import", jobs_of(1))
    before = report()
    run("import", log_of(30), "--node", "typo")
    wrong = imports()[0]["id"]
    preview = shown("store", "remove", wrong)
    assert (preview["removed"], preview["readings"], preview["jobs"]) == (False, 31, 0)
    assert "--yes" in run("store", "remove", wrong).stdout and "typo" in hours_by("node")
    assert "no import" in run("store", "remove", wrong, 99, "--yes", status=1).stderr
    assert shown("store", "remove", wrong, "--yes") == dict(preview, removed=True)
    assert report() == before and shown("store", "check")["whole"]
    (entry,) = shown("reclaim", "log")["entries"]
    assert entry["event"] == "records_removed" and "31 readings" in entry["detail"]
    for flags in ((), (1, "--node", "n1")):
        run("store", "remove", *flags, "--yes", status=2)
    for own in (0, -1):
        run("store", "remove", "--yes", "--", own, status=1)


def test_live_records_are_removed_by_source_node_and_range(start):
    hub = start.server()
    run(
        "import", write_table("file.csv", "time,node,gpu,util,source", [(TEN, "n1", 1, 5, "agent")])
    )
    for node, source in (("n1", "agent"), ("n1", "forged"), ("n2", "forged")):
        where = dict(node=node, source=source)
        rows = [dict(time=TEN + 600 * at, seconds=600, util=100) for at in range(12)]
        hub.post(
            jobs=[
                dict(where, job=f"{source}{at}", gpu=at, start=TEN + 3600 * at, end=TEN + 7200)
                for at in (0, 1)
            ],
            signals=[dict(where, name="cpu_util", value=5, time=row["time"]) for row in rows],
            samples=[dict(where, gpu=0, rows=rows)],
        )
    chosen = ("--source", "forged", "--node", "n1", "--from", TEN + 1800, "--to", TEN + 5400)
    before = exported("samples")
    preview = shown("store", "remove", *chosen)
    assert [preview[kind] for kind in ("jobs", "signals", "readings")] == [1, 6, 6]
    assert exported("samples") == before
    assert shown("store", "remove", *chosen, "--yes") == dict(preview, removed=True)
    gone = [row for row in before if row not in exported("samples")]
    assert {(row["node"], row["source"]) for row in gone} == {("n1", "forged")}
    assert [row["time"][11:16] for row in gone] == "10:30 10:40 10:50 11:00 11:10 11:20".split()
    assert len(exported("jobs")) == 5 and len(exported("signals")) == 30

    run("store", "remove", "--node", "n1", "--yes")
    assert set(groups(hub.report("by=node,job"))) >= {"n2,forged0", "n2,forged1"}
    assert {row["node"] for row in exported("jobs") + exported("signals")} == {"n2"}
    assert [row["gpu"] for row in exported("samples") if row["node"] == "n1"] == ["1"]
    assert "agent, forged" in run("store", "remove", "--source", "agnet", status=1).stderr
    assert shown("store", "check")["whole"]


def test_a_dump_that_has_only_its_header_replaces_nothing():
    header = "JobID|Start|End|NodeList|AllocTRES\n"
    Path("sacct.txt").write_text(f"{header}1|{TEN}|{TEN + 7200}|n1|gres/gpu=1\n")
    run("import", "sacct.txt")
    Path("sacct.txt").write_text(header)
    assert "nothing was replaced" in run("import", "sacct.txt", "--replace").stderr
    assert hours_by("node") == {"n1": 2}


def test_one_dump_that_is_read_in_two_zones_counts_once():
    write_table(
        "local.csv",
        "job,start,end,node,gpus",
        [(1, "2026-03-02T10:00", "2026-03-02T11:00", "n1", 1)],
    )
    run("import", "local.csv")
    assert (
        "times in UTC, and counts once" in run("import", "local.csv", "--tz", "Asia/Tokyo").stderr
    )
    assert hours_by("node") == {"n1": 1}
