"""A store on two real ClickHouse shards. Tests marked `both_stores` also run on one."""

import csv
import json
import os
import shutil
import sqlite3
import subprocess
import threading
from pathlib import Path

import pytest
from fleets import fleet_with_every_loss
from pytest import approx
from shards import exported_from, on_beds, one_job
from support import TEN, command, figures, groups, report, run, shown, write_table
from test_server import hour_of

pytestmark = pytest.mark.embedded_only
on_both_engines = on_beds("shards", "current")
HERE = ("--store", "here")


@on_both_engines
def test_every_command_gives_what_the_embedded_store_gives_on_any_machine(store):
    run("simulate", "fleet", "--only", "slurm", "--nodes", 6, "--days", 2.5)
    run("import", "fleet/slurm", "--store", "here")
    run("import", "fleet/slurm", *store.on("a"))
    assert min(store.counts("samples")) > 0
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
        ("services",),
        ("summary", "--from", start, "--to", books["to"]),
    ):
        here, there = (
            figures(shown(*question, "--rate", 2, *place))
            for place in (("--store", "here"), store.on("b"))
        )
        assert there == here, question
    assert exported_from(*store.on("b")) == exported_from("--store", "here")
    run("store", "rebuild", *store.on("b"))
    assert report(*store.on("a")) == books and shown("store", "check", *store.on("b"))["whole"]
    assert not Path("b").exists()


@on_both_engines
def test_the_views_give_the_books_in_plain_sql(store):
    run("simulate", "fleet", "--only", "tables", "--nodes", 3, "--days", 2, "--interval", "5m")
    for place in (HERE, ()):
        run("import", "fleet/tables", *place)
        run("import", one_job(cluster="other"), *place)
        run("import", one_job(job=2, cluster="other"), "--replace", *place)
    here = sqlite3.connect("here/gputally.db").execute("SELECT * FROM daily_gpu_hours")
    columns = [column[0] for column in here.description]
    expected = sorted(map(list, here))
    for shard in (1, 2):
        lines = store.sql(shard, "SELECT * FROM $daily_gpu_hours FORMAT JSONEachRow").splitlines()
        rows = list(map(json.loads, lines))
        assert list(rows[0]) == columns
        assert sorted(list(row.values()) for row in rows) == expected

    def total(column, view):
        return sum(float(store.sql(shard, f"SELECT {column} FROM ${view}")) for shard in (1, 2))

    assert total("sum(idle_hours * quarters)", "entries") == approx(report()["gpu_hours"]["idle"])
    assert total("sum(gpus * toFloat64(job))", "runs WHERE cluster = 'other'") == 4
    hoarded = shown("findings", "--rule", "hoarding")["findings"]
    assert total("sum(lost_hours)", "findings WHERE rule = 'hoarding'") == approx(
        sum(one["gpu_hours"] for one in hoarded)
    )
    assert hoarded and store.rows(1, "SELECT id FROM $import_log ORDER BY id DESC") == [
        [str(one["id"])] for one in shown("store", "imports")["imports"]
    ]


@on_both_engines
def test_a_store_moves_there_and_back_with_its_bills_and_its_log(store, start):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPUTALLY_STORE", "here")
        fleet_with_every_loss().store()
        hub = start.server()
        hub.post(samples=[hour_of('it\'s \\ \t"odd"', 30)])
        hub.kill()
    run("bill", "close", "2026-03", "--force", "--rate", 2, *HERE)
    run("reclaim", "exempt", "--where", "project=vision", "--for", "1d", "--reason", "x", *HERE)

    def all_of(*place):
        return (
            report("--by", "job,node", *place),
            shown("bill", "--month", "2026-03", *place),
            shown("reclaim", "log", *place),
            exported_from(*place),
        )

    run("store", "copy", store.on("a")[1], *HERE)
    run("store", "backup", "back", *store.on("b"))
    assert all_of(*store.on("c")) == all_of(*HERE) == all_of("--store", "back")
    assert "already imported" in run("import", "jobs.csv").stderr
    assert "closed" in run("bill", "close", "2026-03", "--rate", 2, status=1).stderr
    assert "has records already" in run("store", "copy", store.address, *HERE, status=1).stderr


@on_both_engines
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


def test_imports_that_start_at_once_on_many_machines_make_one_store(store):
    files = [one_job(f"{number}.csv", number, f"n{number}") for number in range(6)]
    imports = [subprocess.Popen(command("import", file, *store.on(file[0]))) for file in files]
    assert [process.wait() for process in imports] == [0] * 6
    assert figures(report("--by", "job")) == figures(report(*files, "--by", "job"))


@on_both_engines
def test_removals_give_what_they_give_in_a_folder(store, start):
    def cells_of(place):
        """An export from a folder keeps the empty columns of samples that were removed."""
        files = [
            csv.DictReader(text.splitlines()) for _, text in sorted(exported_from(*place).items())
        ]
        return [
            [{name: cell for name, cell in row.items() if cell} for row in rows] for rows in files
        ]

    run("simulate", "old", "--only", "slurm", "--nodes", 2, "--days", 3, "--interval", "5m")
    said = []
    for place in (HERE, store.on("a")):
        run("import", "old/slurm", *place)
        hub = start.server(*place)
        for hour, node in enumerate(["n1", "n2", "n1", "n1"]):
            time = TEN + 86400 * (hour // 2 * 9)
            card = dict(node=node, gpu=0, source="agent")
            hub.post(
                samples=[hour_of(node, 40, time)],
                jobs=[dict(card, job=f"j{hour}", start=time, seen=time + 3600)],
                cards=[dict(card, observed=True, seen=time + 60, **{"from": time})],
                signals=[dict(node=node, source="agent", name="cpu_util", time=time, value=5)],
            )
            hub.call("/api/v1/settle", method="POST")
        hub.stop()
        imports = shown("store", "imports", *place)["imports"]
        samples = next(one["id"] for one in imports if "dcgm" in one["name"])
        outcome = [cells_of(place)]
        for selection in ([samples], ["--node", "n1", "--to", "2026-03-02T10:30:00Z"]):
            counts = shown("store", "remove", *selection, "--yes", *place)
            outcome += [
                [count for count in counts.values() if isinstance(count, int)],
                figures(report("--by", "node,day", *place)),
                cells_of(place),
            ]
        said.append(outcome)
    assert said[0] == said[1] and said[0][0] != said[0][3] != said[0][6]
    assert sum(store.counts("samples WHERE import > 0")) == 0
    assert sum(store.counts("samples WHERE node = 'n1'")) == 30 + 2 * 60


@on_both_engines
def test_what_was_replaced_is_deleted_when_no_reader_can_need_it(store):
    def import_fleet(seed, machine):
        shutil.rmtree("tables", ignore_errors=True)
        run("simulate", ".", "--only", "tables", "--nodes", 2, "--days", 1, "--seed", seed)
        run("import", "tables", "--replace", *store.on(machine))

    def pass_three_hours(job):
        store.shards.age_derivations()
        instant = write_table("instant.csv", "job,start,end,gpus", [(job, TEN, TEN, 1)])
        run("import", instant, *store.on("b"))
        store.shards.await_mutations()

    import_fleet(1, "a")
    import_fleet(2, "b")
    import_fleet(3, "b")
    books = report("--by", "hour")["gpu_hours"]
    assert sum(store.counts("ledger_entries")) > 2 * sum(store.counts("entries"))
    pass_three_hours("w1")
    assert store.counts("ledger_entries") == store.counts("entries")
    assert store.counts("ledger_daily_hours") == store.counts("daily_gpu_hours")
    retired = sum(store.counts("retired"))
    pass_three_hours("w2")
    assert sum(store.counts("retired")) < retired
    assert shown("store", "check")["whole"] and report("--by", "hour")["gpu_hours"] == books
    # The first machine's lineage is gone, so it must send all of its ledger again.
    run("import", one_job(), *store.on("a"))
    assert shown("store", "check")["whole"]
    assert groups(report("--by", "job")) == groups(report("tables", "one.csv", "--by", "job"))


@on_both_engines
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


def test_signals_that_a_killed_import_left_name_no_model(store):
    jobs = [(job, TEN, TEN + 3600, 1) for job in ("chat", "other")]
    tokens = [(TEN + 60 * at, "output_tokens_total", at, "chat", "llama") for at in range(60)]
    run("import", write_table("jobs.csv", "job,start,end,gpus", jobs))
    run("import", write_table("tokens.csv", "time,name,value,job,model", tokens))
    left = "SELECT 'other', name, time, value, model, 99 FROM $signals"
    for shard in (1, 2):
        store.sql(shard, "INSERT INTO $signals (job, name, time, value, model, import) " + left)
    assert groups(report("--by", "model"))["llama"]["allocated"] == 1


def test_a_workspace_of_a_store_that_was_dropped_is_not_mixed_in(store):
    run("import", one_job())
    for shard in (1, 2):
        store.shards.sql(shard, f"DROP DATABASE {store.database}")
    assert "there is no store" in run("report", status=1).stderr
    run("import", one_job("two.csv", 2, "n2"), *store.on("b"))
    run("import", one_job("three.csv", 3, "n3"))
    assert sorted(groups(report("--by", "job"))) == ["2", "3"]


def test_one_server_under_two_names_is_refused(store):
    host = store.shards.hosts[1]
    address = f"clickhouse://{host},{host.replace('127.0.0.1', 'localhost')}/{store.database}"
    assert "another name" in run("import", one_job(), "--store", address, status=1).stderr
    run("import", "one.csv")


def test_a_newer_store_is_refused(store):
    run("import", one_job())
    store.sql(1, "INSERT INTO $store (format, id) VALUES (99, 1)")
    before = store.counts("changes")
    assert "upgrade gputally" in run("import", one_job("two.csv", 2), status=1).stderr
    assert store.counts("changes") == before


@on_beds("shards")
def test_a_user_who_may_only_read_is_told_what_the_books_lack(store):
    run("import", one_job())
    run("import", one_job("two.csv", 2, "n2"), "--defer")
    books = report("--by", "job", *store.as_reader())
    assert list(groups(books)) == ["1"] and "the books lack" in " ".join(books["warnings"])
    assert "right" in run("import", one_job("three.csv", 3), *store.as_reader(), status=1).stderr


@on_beds("shards")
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
        ("clickhouse://127.0.0.1|/db", "no host"),
        ("clickhouse://127.0.0.1/db?password=secret", "password_file"),
    ],
)
def test_a_wrong_address_is_refused(address, words):
    said = run("report", "--store", address, status=2).stderr
    assert words in said and "secret" not in said
