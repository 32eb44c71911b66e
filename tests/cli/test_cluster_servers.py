"""Several servers on one store: who derives, who acts, and whose close counts."""

import json
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from fleets import IDLE
from live import wait_until
from shards import on_beds, one_job
from support import TEN, command, figures, groups, report, run, shown, write_table
from test_alerts import let_it_poll
from test_server import hour_of
from troubles import hang, webhook

pytestmark = pytest.mark.embedded_only
CLUSTERS = ("c1", "c2", "c3", "c4")


def derivers(store):
    """The server and the lineage of each cluster's latest derivation."""
    latest = "argMax(server, generation), argMax(lineage, generation)"
    rows = store.rows(
        1, f"SELECT cluster, {latest} FROM $derivations WHERE generation > 0 GROUP BY cluster"
    )
    return {cluster: tuple(rest) for cluster, *rest in rows}


def workspaces(machine):
    return len(list(Path(machine).glob("clickhouse/*/workspaces/*")))


def test_each_server_derives_half_of_the_clusters_and_takes_over_from_a_dead_one(store, start):
    a, b = (start.server(*store.on(machine)) for machine in "ab")
    for hub in (a, b):
        hub.await_source("books")

    def send(hour):
        a.post(samples=[hour_of("n1", 50, TEN + 3600 * hour) | dict(cluster=c) for c in CLUSTERS])

    def used():
        assert a.call("/api/v1/settle", b"")[0] == 204
        return {name: hours["used"] for name, hours in groups(a.report("by=cluster")).items()}

    send(0)
    assert used() == dict.fromkeys(CLUSTERS, 0.5)
    first = derivers(store)
    servers = sorted(first[cluster][0] for cluster in CLUSTERS)
    assert servers[0] == servers[1] != servers[2] == servers[3]
    send(1)
    assert used() == dict.fromkeys(CLUSTERS, 1) and derivers(store) == first

    b.kill()
    send(2)
    wait_until(lambda: a.report()["gpu_hours"]["used"] == 6)
    assert used() == dict.fromkeys(CLUSTERS, 1.5)
    assert len({derivers(store)[cluster][0] for cluster in CLUSTERS}) == 1

    # An import leaves the deriving to the server, and waits for it.
    run("import", one_job(cluster="c1"), *store.on("c"))
    assert workspaces("c") == 0 and "1" in groups(report("--by", "job", *store.as_reader()))


@on_beds("shards", "current")
def test_clusters_that_share_nodes_have_the_books_that_they_have_in_a_folder(store, machine):
    def samples(name, cluster, node, uuid):
        rows = [(TEN + 60 * at, node, 0, uuid, 80, cluster) for at in range(90)]
        return write_table(name, "time,node,gpu,uuid,util,cluster", rows)

    def step(*arguments, together):
        books = []
        for place in (("--store", "here"), ()):
            if arguments[0] == "remove":
                imports = shown("store", "imports", *place)["imports"]
                (one,) = [one for one in imports if one["name"].endswith(arguments[1])]
                run("store", "remove", one["id"], "--yes", *place)
            else:
                run(*arguments, *place)
            books.append(figures(report("--by", "cluster,node,job", *place)))
        assert books[0] == books[1]
        for shard in (1, 2):
            hours = float(store.sql(shard, "SELECT sum(allocated) FROM $daily_gpu_hours"))
            assert hours == pytest.approx(books[0]["gpu_hours"]["allocated"])
        assert (derivers(store)["a"] == derivers(store)["b"]) == together

    jobs = [one_job("a.csv", cluster="a"), one_job("b.csv", node="n2", cluster="b")]
    step("import", *jobs, together=False)
    step("import", samples("unnamed.csv", "", "n1", ""), together=True)
    step("remove", "unnamed.csv", together=False)
    machine.configure('[clusters.aliases]\na = "hpc"')
    step("import", samples("other.csv", "hpc", "n1", ""), together=False)
    step("remove", "other.csv", together=False)
    machine.configure()
    step("import", "a.csv", together=False)
    cards = write_table("cards.csv", "node,gpu,uuid,from,cluster", [("n1", 0, "GPU-1", TEN, "a")])
    step("import", cards, samples("pod.csv", "b", "exporter-x", "GPU-1"), together=True)
    machine.configure('[clusters.aliases]\na = "new"\nb = "new"')
    step("store", "rebuild", together=True)
    machine.configure()
    step("import", "a.csv", together=True)


def test_a_report_never_sees_half_of_what_two_machines_derive_at_once(store):
    """Each version of the file has the same 96 GPU-hours, on other nodes and days."""

    def import_version(number):
        start = TEN + 86400 * number
        rows = [(f"{number}-{n}", start, start + 86400, f"n{number + n}", 1) for n in range(4)]
        write_table("jobs.csv", "job,start,end,node,gpus", rows)
        run("import", "jobs.csv", "--replace", "--defer")

    def allocated():
        by_sql = float(store.sql(2, "SELECT sum(allocated) FROM $daily_gpu_hours"))
        by_key = [report("--by", key, *store.as_reader()) for key in ("project", "job", "hour")]
        return {by_sql, *(books["gpu_hours"]["allocated"] for books in by_key)}

    import_version(0)
    for machine in "ab":
        run("import", "jobs.csv", *store.on(machine))
    seen = set()
    for number in range(1, 9):
        import_version(number)
        both = [subprocess.Popen(command("import", "jobs.csv", *store.on(m))) for m in "ab"]
        while any(process.poll() is None for process in both):
            seen |= allocated()
        assert [process.returncode for process in both] == [0, 0]
    assert seen == {96} and shown("store", "check")["whole"]
    assert len(groups(report("--by", "job"))) == 4 and store.rows(
        1, "SELECT uniqExact(server) FROM $derivations WHERE generation > 0"
    ) == [["2"]]


def test_a_slow_deriver_does_not_bring_back_older_books(store):
    run("simulate", "fleet", "--only", "tables", "--nodes", 6, "--days", 2, "--no-compress")
    run("import", "fleet/tables", "--defer", *store.on("slow"))
    with subprocess.Popen(command("store", "rebuild", *store.on("slow"))) as slow:
        # It says that its lineage has begun just before it sends the first rows.
        while store.counts("derivations")[0] == 0:
            assert slow.poll() is None
        slow.send_signal(signal.SIGSTOP)
        try:
            run("import", one_job(job="late"), *store.on("quick"))
        finally:
            slow.send_signal(signal.SIGCONT)
    books = report("--by", "job", *store.as_reader())
    assert slow.returncode == 0 and "late" in groups(books)
    assert not any("lack the newest" in warning for warning in books["warnings"])


def test_a_rebuild_is_not_lost_to_the_rounds_of_a_busy_server(store, start):
    hub = start.server(*store.on("a"))
    run("simulate", "fleet", "--only", "tables", "--nodes", 6, "--days", 2, "--no-compress")
    run("import", "fleet/tables", *store.on("b"))
    before = derivers(store)
    cluster = min(name for name in before if name)
    begun = "SELECT count() FROM $derivations WHERE generation < 0"
    lineages = store.sql(1, begun)
    with subprocess.Popen(command("store", "rebuild", *store.on("b"))) as slow:
        while store.sql(1, begun) == lineages:
            assert slow.poll() is None
        slow.send_signal(signal.SIGSTOP)
        try:
            for hour in range(3):
                hub.post(samples=[hour_of("late", 50, TEN + 3600 * hour) | dict(cluster=cluster)])
                assert hub.call("/api/v1/settle", b"")[0] == 204
        finally:
            slow.send_signal(signal.SIGCONT)
    assert slow.returncode == 0 and groups(hub.report("by=node"))["late"]["used"] == 1.5
    assert derivers(store)[cluster][1] != before[cluster][1]


def test_derivers_with_other_aliases_never_count_a_cluster_twice(store):
    run("simulate", "fleet", "--only", "tables", "--nodes", 6, "--days", 2, "--no-compress")
    run("import", "fleet/tables", *store.on("quick"))
    cluster = min(name for name in derivers(store) if name)
    allocated = report(*store.as_reader())["gpu_hours"]["allocated"]
    Path("alias.toml").write_text(f'[clusters.aliases]\n{cluster} = "hpc"')
    begun = "SELECT count() FROM $derivations WHERE generation < 0"
    lineages = store.sql(1, begun)
    rebuild = command("store", "rebuild", "--config", "alias.toml", *store.on("slow"))
    with subprocess.Popen(rebuild) as slow:
        while store.sql(1, begun) == lineages:
            assert slow.poll() is None
        slow.send_signal(signal.SIGSTOP)
        try:
            run("import", one_job(node="late", cluster=cluster), *store.on("quick"))
            more = report(*store.as_reader())["gpu_hours"]["allocated"]
        finally:
            slow.send_signal(signal.SIGCONT)
        # The rebuild notices that it has lost, and derives again. No state on the way is wrong.
        seen = set()
        while not seen or slow.poll() is None:
            seen.add(round(float(store.sql(2, "SELECT sum(allocated) FROM $daily_gpu_hours")), 2))
    assert slow.returncode == 0 and more > allocated and seen == {round(more, 2)}
    assert len(groups(report("--by", "cluster", *store.as_reader()))) == 1


@on_beds("shards", "current")
def test_a_version_that_was_not_finished_never_counts(store):
    run("import", one_job())
    store.sql(2, "RENAME TABLE $derivations TO $away")
    run(
        "import",
        write_table("one.csv", "job,start,end,node,gpus", [(1, TEN, TEN + 3600, "n1", 8)]),
        "--replace",
        status=1,
    )
    store.sql(2, "RENAME TABLE $away TO $derivations")
    assert sum(store.counts("ledger_runs")) == 2 and sum(store.counts("runs WHERE gpus = 2")) == 1
    run("import", one_job(), "--replace")
    assert sum(store.counts("runs")) == 1 and shown("store", "check")["whole"]
    assert report("--by", "hour")["gpu_hours"]["allocated"] == 4


@on_beds("shards", "current", "replicas")
def test_of_closes_at_once_one_counts_and_the_others_are_told(store, start):
    run("import", one_job())
    hubs = [start.server(*store.on(f"m{rate}"), "--rate", rate) for rate in (1, 2, 3)]
    for hub in hubs:
        hub.get("bill?month=2026-03")
    answers = {}

    def close(rate):
        answers[rate] = hubs[rate - 1].call("/api/v1/bill/close?month=2026-03&force=true", b"")

    threads = [threading.Thread(target=close, args=(rate,)) for rate in (1, 2, 3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    (winner,) = [rate for rate, (status, _) in answers.items() if status == 200]
    assert all("closed" in text for rate, (_, text) in answers.items() if rate != winner)
    assert float(json.loads(answers[winner][1])["total"]) == 4 * winner

    # A close that is stored later changes nothing, even if its clock is behind and parts merge.
    store.sql(
        1,
        "INSERT INTO $closes SELECT position, 1, month, `from`, `to`, 0, 'late', terms, 0, 0 "
        "FROM $closes LIMIT 1",
    )
    for _ in range(2):
        assert float(shown("bill", "--month", "2026-03")["total"]) == 4 * winner
        store.sql(1, "OPTIMIZE TABLE $closes FINAL")


def test_only_the_named_server_alerts_on_a_cluster(store, start):
    def in_cluster(batch, name):
        return {table: [row | dict(cluster=name) for row in rows] for table, rows in batch.items()}

    with webhook() as hook:
        alerts = f'[notify]\nwebhook_url = "{hook.url}"\n[alerts]\nenabled = true\n'
        Path("none.toml").write_text(alerts)
        assert "[clusters.servers]" in run("serve", "--config", "none.toml", status=1).stderr
        hubs = {}
        for name in "abc":
            named = f'server.name = "{name}"\nclusters.servers = {{ c1 = "a", c2 = "b" }}\n'
            Path(f"{name}.toml").write_text(named + alerts)
            hubs[name] = start.server(*store.on(name), "--config", f"{name}.toml")
        for cluster in ("c1", "c2", "unlisted"):
            hubs["c"].post(**in_cluster(hang(), cluster))
        wait_until(lambda: len(hook.received) >= 3)
        for hub in hubs.values():
            let_it_poll(hub)
    assert "names for no cluster" in hubs["c"].log.read_text()
    senders = sorted((one["cluster"], one["link"].split("/findings")[0]) for one in hook.received)
    assert senders == [("c1", hubs["a"].url), ("c2", hubs["b"].url), ("unlisted", hubs["a"].url)]


def test_only_the_named_server_enforces_reclaim(store, site, machine):
    site.job("1", IDLE)
    site.store("breaker_share = 1")
    settings = machine.settings.read_text().split("\n", 1)[1]

    def enforce(servers, **options):
        machine.settings.write_text(
            f'server.name = "a"\nclusters.servers = {{ {servers} }}\n{settings}'
        )
        return run("reclaim", "--slurm", "--enforce", **options).stderr

    assert "do not say which" in enforce("", status=1)
    assert "is a pattern" in enforce('"c*" = "a"', status=1)
    assert "name other servers" in enforce('c1 = "b"', status=1)
    enforce('"" = "b", "*" = "a"')
    assert site.heard == [] and site.events("1") == []
    enforce('"" = "a", "*" = "b"')
    assert site.events("1") == ["warned"]
