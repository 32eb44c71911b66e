"""A store on ClickHouse while shards, replicas and servers fail."""

import json
import random
import subprocess
import threading
import time
from http.client import HTTPException

import pytest
from live import wait_until
from shards import exported_from, on_beds, one_job
from support import TEN, command, figures, groups, report, run, shown
from test_server import hour_of

pytestmark = pytest.mark.embedded_only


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


@on_beds("shards")
def test_a_shard_that_has_lost_rows_gives_no_part_of_a_total(store):
    run("simulate", "fleet", "--only", "tables", "--nodes", 3, "--days", 3, "--interval", "5m")
    run("import", "fleet/tables")
    books = report()
    home = 1 if store.counts("ledger_entries")[0] else 2
    for table in ("ledger_entries", "ledger_user_sums"):
        store.sql(home, f"ALTER TABLE ${table} DELETE WHERE position = 0")
    store.shards.await_mutations()
    for keys in ("project", "hour"):
        said = run("report", "--by", keys, status=1).stderr
        assert store.shards.hosts[home] in said and "store rebuild" in said
    assert not shown("store", "check", status=1)["whole"]
    run("store", "rebuild")
    assert report() == books
    store.sql(1, "TRUNCATE TABLE $samples")
    assert "the table samples has" in run("store", "check", status=1).stdout
    for line in (("store", "rebuild"), ("store", "backup", "saved"), ("export", "out")):
        assert "the table samples has" in run(*line, status=1).stderr
    assert report() == books
    assert "the table samples has" in run("store", "rebuild", "--into", "saved").stderr
    run("import", "fleet/tables", "--store", "saved")
    assert report("--store", "saved") == books
    for shard in (2, 1):
        store.sql(shard, "DROP TABLE $store")
        said = run("import", one_job(), status=1).stderr
        assert f"{store.shards.hosts[shard]} has lost" in said


def test_lost_live_samples_are_noticed(store, start):
    hub = start.server()
    hub.post(samples=[hour_of(f"n{number}", 50) for number in range(8)])
    assert hub.call("/api/v1/settle", b"")[0] == 204 and shown("store", "check")["whole"]
    store.sql(2, "TRUNCATE TABLE $samples")
    assert "rows that were collected live" in run("store", "rebuild", status=1).stderr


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


@on_beds("replicas")
def test_with_a_replica_down_all_goes_on_over_tls(store, start, monkeypatch):
    bed = store.shards
    secure = {number: f"127.0.0.1:{bed.port + 4 + number}" for number in bed.hosts}
    address = f"clickhouses://{secure[1]},{secure[3]}/{store.database}"
    assert "certificate" in run("import", one_job(), "--store", address, status=1).stderr
    address += f"?ca_file={bed.folder}/ca.pem"
    monkeypatch.setenv("GPUTALLY_STORE", address)
    assert f"{secure[1]}|{secure[3]},{secure[2]}|{secure[4]}" in run("import", one_job()).stderr
    engines = f"SELECT DISTINCT engine FROM system.tables WHERE database = '{store.database}'"
    assert all(one == "View" or "Replicated" in one for (one,) in store.rows(4, engines))
    hub = start.server("--store", address + "&folder=a")

    def send_and_count(hour):
        hub.post(samples=[hour_of(f"m{n}", 50, TEN + 3600 * hour) for n in range(8)])
        wait_until(lambda: hub.call("/api/v1/settle", b"")[0] == 204)
        assert report()["gpu_hours"]["used"] == hub.report()["gpu_hours"]["used"] == 4 * (hour + 1)

    send_and_count(0)
    bed.down(1, 2)
    assert report()["gpu_hours"]["used"] == 4
    send_and_count(1)
    run("import", one_job("two.csv", 2, "n2"))
    run("bill", "close", "2026-03", "--force", "--rate", 2)

    # The first replicas lack the last hour, and must not answer alone.
    bed.down(3, 4)
    bed.up(1, 2)
    assert f"the shard {secure[1]}|{secure[3]} is down" in run("report", status=1).stderr
    bed.up()
    send_and_count(2)
    for server in (1, 2):
        behind = "SELECT count() FROM system.replicas WHERE is_readonly OR absolute_delay > 0"
        wait_until(lambda: store.sql(server, behind) == "0")
    bed.down(3, 4)
    assert report()["gpu_hours"]["used"] == 12 and shown("bill", "--month", "2026-03")["closed"]
    assert shown("store", "check")["whole"]


@on_beds("shards", "replicas")
def test_random_kills_lose_and_double_nothing_that_was_acknowledged(store, start):
    """Each batch is one job of one GPU-hour, half of it used. Some are sent to two servers."""
    dice = random.Random(31)
    bed = store.shards
    hubs = [start.server(*store.on(machine)) for machine in "ab"]
    for hub in hubs:
        hub.await_source("books")
    acknowledged, attempted, wrong = set(), set(), []
    stop = threading.Event()

    def send(number, hub):
        card = dict(cluster=f"c{number % 4}", node=f"n{number % 7}")
        begin = TEN + 3600 * (number // 28)
        job = dict(card, job=str(number), gpu=0, start=begin, end=begin + 3600)
        batch = dict(gputally_batch=1, jobs=[job], samples=[hour_of("", 50, begin) | card])
        attempted.add(str(number))
        if hub.call("/api/v1/batches", json.dumps(batch))[0] == 204:
            acknowledged.add(str(number))

    def keep_sending(own_dice):
        while not stop.wait(0.1):
            number = len(attempted)
            for hub in own_dice.choices(hubs, k=2):
                try:
                    send(number, hub)
                except (OSError, HTTPException):
                    pass

    def keep_reading():
        """A job's record may be in the books before its samples, but nothing may be there twice."""
        while not stop.wait(0.5):
            done = run("report", "--by", "job", "--format", "json", *store.as_reader(), status=None)
            for job, hours in groups(json.loads(done.stdout or '{"groups": []}')).items():
                if job in attempted and (hours["allocated"] != 1 or hours["used"] not in (0, 0.5)):
                    wrong.append((job, hours))

    threads = [
        threading.Thread(target=keep_sending, args=(random.Random(1),)),
        threading.Thread(target=keep_reading),
    ]
    for thread in threads:
        thread.start()
    try:
        for _ in range(14):
            time.sleep(dice.uniform(0.3, 2))
            if dice.random() < 0.5:
                hub = dice.choice(hubs)
                hub.kill()
                time.sleep(dice.random())
                hub.start()
            else:
                server = dice.choice(list(bed.hosts))
                bed.down(server)
                time.sleep(2 * dice.random())
                bed.up(server)
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    for hub in hubs * 2:
        wait_until(lambda: hub.call("/api/v1/settle", b"")[0] == 204)
    books = groups(report("--by", "job", *store.on("new")))
    assert len(acknowledged) > 50 and acknowledged <= set(books) <= attempted and wrong == []
    assert {(hours["allocated"], hours["used"]) for hours in books.values()} == {(1, 0.5)}
    assert len(exported_from()["samples.csv"].splitlines()) == 1 + 60 * len(books)
    assert shown("store", "check")["whole"]
