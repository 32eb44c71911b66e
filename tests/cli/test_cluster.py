"""A store on two real ClickHouse shards. Tests marked `both_stores` also run on one."""

import contextlib
import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import threading
import time
import urllib.error
from pathlib import Path

import pytest
from fleets import fleet_with_every_loss
from live import wait_until
from pytest import approx
from support import TEN, command, figures, groups, report, run, shown, write_table
from test_server import hour_of

pytestmark = pytest.mark.embedded_only


class Cluster:
    """One store, and any number of machines that each have a folder of their own."""

    def __init__(self, shards):
        self.shards = shards
        self.address = shards.new_store()
        self.database = self.address.rpartition("/")[2]

    def on(self, machine):
        return ("--store", f"{self.address}?folder={machine}")

    def counts(self, rows):
        return [
            int(self.shards.sql(shard, f"SELECT count() FROM {self.database}.{rows}") or 0)
            for shard in (1, 2)
        ]

    def batons(self):
        """In the middle of a rename, the server may list both names or neither, or fail."""
        try:
            return self.shards.sql(1, f"SHOW TABLES FROM {self.database} LIKE '%books%'").split()
        except urllib.error.HTTPError:
            return []

    def is_held(self):
        return any(name.split("_")[4] != "0" for name in self.batons())


@pytest.fixture
def store(shards, monkeypatch):
    made = Cluster(shards)
    monkeypatch.setenv("GPUTALLY_STORE", made.address)
    return made


def one_job(name="one.csv", job=1, node="n1"):
    return write_table(name, "job,start,end,node,gpus", [(job, TEN, TEN + 7200, node, 2)])


def hours_later(hours, *arguments):
    subprocess.run(["faketime", f"+{hours} hours", *command(*arguments)], check=True)


def exported_from(*place):
    run("export", "out", "--force", *place)
    return {file.name: file.read_text() for file in Path("out").iterdir()}


def test_every_command_gives_what_the_embedded_store_gives_on_any_machine(store):
    run("simulate", "fleet", "--only", "slurm", "--nodes", 6, "--days", 2.5)
    run("import", "fleet/slurm", "--store", "here")
    run("import", "fleet/slurm", *store.on("a"))
    assert min(store.counts("samples")) > 0 and min(store.counts("pages")) > 0
    books = report("--store", "here")
    start = books["from"][:10]
    costly = shown("findings", "--store", "here", "--rule", "hoarding")["findings"][0]["job"]
    for question in (
        ("report", "--by", "project"),
        ("report", "--by", "job,day"),
        ("report", "--by", "card"),
        ("report", "--by", "hour,user", "--tz", "Asia/Kathmandu"),
        ("report", "--from", f"{start}T07:03:20Z", "--to", f"{start}T21:59:01Z", "--by", "node"),
        ("findings",),
        ("job", costly),
        ("quadrants",),
        ("bill", "--month", start[:7]),
        ("owners", "review"),
        ("plan", "sharing"),
        ("plan", "replay"),
        ("plan", "capacity"),
    ):
        here, there = (
            figures(shown(*question, "--rate", 2, *place))
            for place in (("--store", "here"), store.on("b"))
        )
        assert there == here, question
    assert exported_from(*store.on("b")) == exported_from("--store", "here")
    run("store", "rebuild", *store.on("b"))
    assert report(*store.on("a")) == books and shown("store", "check", *store.on("a"))["whole"]
    (mirror,) = Path("b").rglob("books.db")
    assert sqlite3.connect(mirror).execute("SELECT count(*) FROM blocks").fetchone() == (0,)


def test_a_store_moves_there_and_back_with_its_bills_and_its_log(store, start):
    here = ("--store", "here")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPUTALLY_STORE", "here")
        fleet_with_every_loss().store()
        hub = start.server()
        hub.post(samples=[hour_of('it\'s \\ \t"odd"', 30)])
        hub.kill()
    run("bill", "close", "2026-03", "--force", "--rate", 2, *here)
    run("reclaim", "exempt", "--where", "project=vision", "--for", "1d", "--reason", "x", *here)

    def all_of(*place):
        return (
            report("--by", "job,node", *place),
            shown("bill", "--month", "2026-03", *place),
            shown("reclaim", "log", *place),
            exported_from(*place),
        )

    run("store", "copy", store.on("a")[1], *here)
    run("store", "backup", "back", *store.on("b"))
    assert all_of(*store.on("c")) == all_of(*here) == all_of("--store", "back")
    assert "already imported" in run("import", "jobs.csv").stderr
    assert "closed" in run("bill", "close", "2026-03", "--rate", 2, status=1).stderr
    assert "has records already" in run("store", "copy", store.address, *here, status=1).stderr


def test_servers_write_at_once_and_any_answers_for_all(store, start):
    hubs = [start.server(*store.on(machine)) for machine in "abc"]
    nodes = [f"n{number}" for number in range(12)]

    def send(at):
        for hour in range(3):
            for node in nodes[at::3]:
                # As after a fail-over, another server gets the same batch.
                for hub in (hubs[at], hubs[at], hubs[at - 1]):
                    hub.post(samples=[hour_of(node, 25, TEN + 3600 * hour)])
            hubs[at].call("/api/v1/settle", method="POST")

    threads = [threading.Thread(target=send, args=(at,)) for at in range(3)]
    for thread in threads:
        thread.start()
    job = dict(job="41", gpu=0, start=TEN, end=TEN + 3 * 3600, project="vision")
    hubs[0].post(jobs=[dict(job, node=node) for node in nodes])
    for thread in threads:
        thread.join()
    for hub in hubs:
        assert hub.call("/api/v1/settle", method="POST")[0] == 204
    for hub in hubs:
        hours = groups(hub.report("by=job"))["41"]
        assert (hours["allocated"], hours["used"], hours["idle"]) == (36, 9, 27)
    assert len(exported_from()["samples.csv"].splitlines()) == 1 + 12 * 180


@pytest.mark.parametrize("shard", [1, 2])
def test_with_a_shard_down_reports_fail_and_name_it_and_writes_wait(store, start, shard):
    hub = start.server()
    nodes = [f"n{number}" for number in range(8)]
    hub.post(samples=[hour_of(node, 50) for node in nodes])
    assert hub.report()["gpu_hours"]["used"] == 4

    store.shards.down(shard)
    name = store.shards.hosts[shard]
    hub.post(samples=[hour_of(node, 50, TEN + 3600) for node in nodes])
    for route in ("report", "findings", "quadrants", "fleet", "bill?rate=2"):
        status, text = hub.call("/api/v1/" + route)
        assert status == 503 and name in text, route
    for arguments in (("report",), ("export", "out"), ("import", one_job())):
        done = run(*arguments, status=1)
        assert name in done.stderr and done.stdout == ""
    assert name in hub.await_source("books", "failing")["detail"]

    hub.stop()
    hub.start()
    hub.post(samples=[hour_of("n0", 100, TEN + 7200)])
    hub.await_source("books", "failing")
    status, metrics = hub.call("/metrics")
    assert status == 200 and 'gputally_source_up{source="books"} 0' in metrics
    assert "gputally_gpu_seconds" not in metrics

    store.shards.up(shard)
    hub.await_source("books")
    assert hub.report()["gpu_hours"]["used"] == 9 == report(*store.on("b"))["gpu_hours"]["used"]


def test_it_speaks_up_about_a_new_store_and_about_other_settings(store, machine):
    assert "check the database's name" in run("report", *store.on("b"), status=1).stderr
    assert not Path("b").exists()
    said = run("import", one_job()).stderr
    assert "made a new store" in said and store.shards.hosts[2] in said
    said = run("import", one_job("two.csv", 2, "n2"), *store.on("b")).stderr
    assert "new store" not in said and "other settings" not in said
    machine.configure('[rules]\nhoarding_after = "6h"')
    assert "these figures follow those" in run("report").stderr
    assert "other settings" in run("import", one_job("three.csv", 3, "n3")).stderr
    assert "other settings" not in run("report", *store.on("b")).stderr


def test_a_shard_that_has_lost_rows_gives_no_part_of_a_total(store):
    run("simulate", "fleet", "--only", "tables", "--nodes", 3, "--days", 3, "--interval", "5m")
    run("import", "fleet/tables")
    books = report()
    store.shards.sql(2, f"TRUNCATE TABLE {store.database}.pages")
    for keys in ("project", "hour"):
        said = run("report", "--by", keys, status=1).stderr
        assert store.shards.hosts[2] in said and "store rebuild" in said
    assert not shown("store", "check", status=1)["whole"]
    run("store", "rebuild")
    assert report() == books
    for shard in (2, 1):
        store.shards.sql(shard, f"DROP TABLE {store.database}.store")
        said = run("import", one_job(), status=1).stderr
        assert f"{store.shards.hosts[shard]} has lost" in said


def test_imports_that_start_at_once_on_many_machines_make_one_store(store):
    files = [one_job(f"{number}.csv", number, f"n{number}") for number in range(6)]
    imports = [subprocess.Popen(command("import", file, *store.on(file[0]))) for file in files]
    assert [process.wait() for process in imports] == [0] * 6
    assert figures(report("--by", "job")) == figures(report(*files, "--by", "job"))


def test_kills_at_any_moment_leave_each_file_whole_or_absent(store):
    run("simulate", "fleet", "--only", "tables", "--nodes", 3, "--days", 1, "--no-compress")
    run("import", one_job())
    begun = time.monotonic()
    run("import", "one.csv", "fleet/tables", "--store", store.shards.new_store())
    length = time.monotonic() - begun
    whole = report("one.csv", "fleet/tables")
    dice = random.Random(1)
    for share in sorted(dice.random() for _ in range(10)):
        with subprocess.Popen(command("import", "fleet/tables")) as process:
            time.sleep(share * length)
            process.kill()
        assert groups(report("--by", "node"))["n1"]["allocated"] == 4
    run("import", "fleet/tables")
    assert figures(report(*store.on("b"))) == figures(whole)
    assert exported_from()["samples.csv"] == exported_from(*store.on("b"))["samples.csv"]
    run("store", "check")


def test_a_writer_that_stalls_loses_its_turn_and_can_commit_nothing(store):
    run("import", one_job())
    line = command("import", "-", *store.on("a"))
    with subprocess.Popen(line, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as stalled:
        wait_until(store.is_held)
        stalled.send_signal(signal.SIGSTOP)
        try:
            run("import", one_job("two.csv", 2, "n2"), *store.on("b"))
        finally:
            stalled.send_signal(signal.SIGCONT)
        said = stalled.communicate(Path(one_job("three.csv", 3, "n3")).read_bytes())[1]
    assert stalled.returncode == 1 and b"another took its turn" in said
    assert sorted(groups(report("--by", "job", *store.on("a")))) == ["1", "2"]


def test_a_reader_is_not_tripped_by_a_turn_that_changes_hands(store, start):
    run("import", one_job())
    hub = start.server()
    hub.await_source("books")
    done = threading.Event()

    def pass_the_turn_on():
        while not done.is_set():
            for name in store.batons():
                _, _, step, commit, holder, _ = name.split("_")
                table = f"{store.database}.baton_books_{int(step) + 1}_{commit}_0_0"
                if holder == "0":
                    with contextlib.suppress(urllib.error.HTTPError):
                        store.shards.sql(1, f"RENAME TABLE {store.database}.{name} TO {table}")

    threads = [threading.Thread(target=pass_the_turn_on) for _ in range(3)]
    for thread in threads:
        thread.start()
    try:
        answers = {hub.call("/api/v1/job?id=1") for _ in range(400)}
    finally:
        done.set()
        for thread in threads:
            thread.join()
    assert [text for status, text in answers if status != 200 or "baton" in text] == []


def test_machines_that_fell_behind_catch_up_after_old_changes_are_dropped(store):
    run("import", one_job(), *store.on("behind"))
    dice = random.Random(2)
    for turn in range(9):
        jobs = [
            (n, TEN, TEN + 3600, "n2", 0.001, dice.randbytes(4000).hex()) for n in range(turn + 100)
        ]
        write_table("long.csv", "job,start,end,node,gpus,reason", jobs)
        run("import", "long.csv", "--replace")
        if turn % 2:
            assert report(*store.on("near")) == report()
    assert store.counts("changes WHERE mirror = 'books' AND base = 0") == [0, 0]
    whole = figures(report("one.csv", "long.csv"))
    for machine in ("behind", "near", "new"):
        assert figures(report(*store.on(machine))) == whole
        assert exported_from(*store.on(machine)) == exported_from()


@pytest.mark.plain_build
def test_what_was_replaced_is_freed_two_hours_later(store):
    pages = []
    for seed in (1, 2):
        shutil.rmtree("tables", ignore_errors=True)
        run("simulate", ".", "--only", "tables", "--nodes", 2, "--days", 1, "--seed", seed)
        run("import", "tables", "--replace")
        pages.append(sum(store.counts("pages FINAL")))
    books = report("--by", "hour")
    samples = sum(store.counts("samples"))
    for hours in (2, 4):
        hours_later(hours, "import", "tables/cards.csv")
    wait_until(lambda: sum(store.counts("samples")) < samples)
    assert sum(store.counts("pages FINAL")) == pages[1] - pages[0] > 0
    run("store", "check")
    assert report("--by", "hour") == books
    run("store", "rebuild")
    assert report("--by", "hour") == books


def test_retention_gives_the_embedded_stores_means(store, start):
    run("simulate", "old", "--only", "slurm", "--nodes", 2, "--days", 2, "--start", "2024-01-01")
    Path("keep.toml").write_text('retention.samples = "30d"')
    for place in (("--store", "here"), store.on("a")):
        hub = start.server(*place)
        hub.post(samples=[hour_of("n1", 40, 1704110400)])
        hub.call("/api/v1/settle", method="POST")
        hub.stop()
        assert "retention" in run("import", "old/slurm", "--config", "keep.toml", *place).stderr
        assert "retention" not in run("import", "old/slurm", "--config", "keep.toml", *place).stderr
        hub = start.server(*place)
        hub.post(samples=[hour_of("n1", 60, 1704110400 + 1800)])
        hub.call("/api/v1/settle", method="POST")
        hub.stop()
    assert exported_from() == exported_from("--store", "here")
    assert report()["gpu_hours"] == approx(report("--store", "here")["gpu_hours"])


def test_a_mirror_of_a_store_that_was_dropped_is_not_mixed_in(store):
    run("import", one_job())
    for shard in (1, 2):
        store.shards.sql(shard, f"DROP DATABASE {store.database}")
    assert "there is no store" in run("report", status=1).stderr
    run("import", one_job("two.csv", 2, "n2"), *store.on("b"))
    assert list(groups(report("--by", "job"))) == ["2"]


def test_a_newer_store_is_refused(store):
    run("import", one_job())
    store.shards.sql(1, f"TRUNCATE TABLE {store.database}.store")
    store.shards.sql(1, f"INSERT INTO {store.database}.store VALUES (99, 1, '')")
    before = store.counts("changes")
    assert "upgrade gputally" in run("import", one_job("two.csv", 2), status=1).stderr
    assert store.counts("changes") == before


def test_signing_in_and_naming_the_shards(store, monkeypatch):
    first, second = store.shards.hosts.values()
    address = f"clickhouse://tally@{second},{first}/{store.database}"
    monkeypatch.setenv("GPUTALLY_CLICKHOUSE_PASSWORD", "wrong")
    assert "PASSWORD" in run("import", one_job(), "--store", address, status=1).stderr
    Path("password").write_text("hunter22\n")
    Path("site.toml").write_text(f'store = "{address}?password_file=password"')
    environment = {k: v for k, v in os.environ.items() if k != "GPUTALLY_STORE"}
    run("import", "one.csv", "--config", "site.toml", env=environment)
    monkeypatch.delenv("GPUTALLY_CLICKHOUSE_PASSWORD")
    assert report()["gpu_hours"]["allocated"] == 4
    assert store.counts("changes")[0] == 0
    assert store.address in json.dumps(shown("doctor", status=None))


@pytest.mark.parametrize(
    "address, words",
    [
        ("clickhouse://me:secret@127.0.0.1/db", "GPUTALLY_CLICKHOUSE_PASSWORD"),
        ("clickhouse://127.0.0.1", "its database needs a name"),
        ("clickhouse://127.0.0.1/a;DROP", "its database needs a name"),
        ("clickhouse:///db", "host"),
        ("clickhouse:/me:secret@127.0.0.1/db", "neither a folder"),
        ("http://127.0.0.1/db", "neither a folder"),
        ("clickhouse://127.0.0.1,127.0.0.1:8123/db", "twice"),
        ("clickhouse://127.0.0.1/db?password=secret", "password_file"),
    ],
)
def test_a_wrong_address_is_refused(address, words):
    said = run("report", "--store", address, status=2).stderr
    assert words in said and "secret" not in said
