"""`store forget` leaves no trace of a name, and every total as it was."""

import json
import os
import time
from pathlib import Path

import pytest
from shards import exported_from, on_beds
from support import TEN, figures, groups, report, run, shown, write_table

pytestmark = pytest.mark.both_stores

HEADER = "job,user,project,workload,node,gpu,start,end"
REGISTER = """# zelda asked for this.
rules = [{ user = %s, tenant = "lab" }, { account = "*", tenant = "rest" }]
entries = [{ tenant = "lab", owner = "Lab", contact = "lab@example.org" }]
"""


def month_of(name):
    rows = [
        (f"jupyter-{name}", name, f"user-{name}", f"{name}_train", "n1", 0),
        ("2", f"{name}2", "ml", "other", "n1", 1),
        ("3", f"{name}.b", "ml", "other", "n1", 2),
    ]
    write_table(f"{name}.csv", HEADER, [(*row, "2026-03-01", "2026-04-01") for row in rows])
    samples = [("2026-03-02", 7200, "n1", 0, f"jupyter-{name}", name, 0)]
    write_table("samples.csv", "time,seconds,node,gpu,job,user,util", samples)
    steps = [("2026-03-02", "step_seconds", 2, f"jupyter-{name}", f"user-{name}")]
    write_table("steps.csv", "time,name,value,job,project", steps)
    run("import", f"{name}.csv", "samples.csv", "steps.csv")


def forget(name, *flags):
    return shown("store", "forget", "--user", name, *flags)


def totals():
    bill = shown("bill", "--month", "2026-03", "--by", "tenant", "--rate", 2.003)
    later = shown("bill", "--month", "2026-04", "--rate", 2.003)
    teams = {one["key"]["tenant"]: one["total"] for one in bill["statements"]}
    return groups(report("--by", "tenant")), teams, later["total"], later["count"]


@pytest.fixture
def stored_bytes(request):
    """All local files, and on ClickHouse also every row and the text of every update."""

    def read():
        files = [*Path(".store").glob("*"), *Path(".state").rglob("*")]
        stored = b"".join(file.read_bytes() for file in files if file.is_file())
        if "://" not in os.environ["GPUTALLY_STORE"]:
            return stored
        return stored + every_row(request.getfixturevalue("shards")).encode()

    return read


def every_row(shards):
    database = shards.made[-1]
    texts = []
    for server in shards.hosts:
        where = f"WHERE database = '{database}'"
        texts.append(shards.sql(server, f"SELECT command FROM system.mutations {where}"))
        tables = shards.sql(server, f"SELECT name FROM system.tables {where} AND engine != 'View'")
        for table in tables.split():
            texts.append(shards.sql(server, f"SELECT * FROM {database}.{table}"))
    return "".join(texts)


@pytest.fixture
def finish(request):
    """On ClickHouse, lets the replaced ledger's hour pass, and runs the command again."""

    def again(name):
        if "://" in os.environ["GPUTALLY_STORE"]:
            assert "an hour" in run("store", "forget", "--user", name, "--yes").stderr
            request.getfixturevalue("shards").age_derivations()
            assert "an hour" not in run("store", "forget", "--user", name, "--yes").stderr

    return again


@pytest.mark.parametrize("pattern", ['"zelda"', '"z*a"'])
def test_the_name_is_gone_and_the_totals_stay(register, stored_bytes, finish, pattern):
    register(REGISTER % pattern)
    month_of("zelda")
    run("bill", "close", "2026-03", "--rate", 2.003)
    run("reclaim", "exempt", "--where", "user=zelda", "--for", "1h", "--reason", "zelda asked")
    before = totals()

    refusal = run("store", "forget", "--user", "zelda", "--yes", status=1).stderr
    assert "another team" in refusal and '"forgotten-1"' in refusal
    register(REGISTER % '["zelda", "forgotten-1"]')
    preview = forget("zelda")
    assert not preview["forgotten"] and "zelda" in groups(report("--by", "user"))
    assert min(preview[rows] for rows in ("records", "bill_rows", "audit_entries")) > 0
    done = forget("zelda", "--yes")
    assert figures(done) == figures(preview) | {"forgotten": True}
    assert "owners.toml has the name too" in done["warnings"][0]

    register(REGISTER % '"forgotten-1"')
    log = shown("reclaim", "log")["entries"]
    assert [entry["event"] for entry in log] == ["user_forgotten", "exempted"]
    assert "zelda" not in json.dumps(log)
    finish("zelda")
    assert totals() == before
    assert set(groups(report("--by", "user"))) == {"forgotten-1", "zelda2", "zelda.b"}
    assert b"zelda" not in stored_bytes().replace(b"zelda2", b"").replace(b"zelda.b", b"")
    run("store", "check")

    run("store", "backup", "copy")
    for store in (os.environ["GPUTALLY_STORE"], "copy"):
        run("import", "zelda.csv", "--replace", "--store", store)
        assert groups(report("--by", "tenant", "--store", store)) == before[0]
        assert "zelda" not in groups(report("--by", "user", "--store", store))
    assert totals() == before
    assert forget("zelda", "--yes")["records"] == 0


@pytest.mark.parametrize("name", ["user", "job", "2", "zoë"])
def test_a_name_that_is_also_a_word_of_ours_harms_nothing(register, name):
    register(REGISTER % '"*"')
    month_of(name)
    run("bill", "close", "2026-03", "--rate", 2.003)
    run("reclaim", "exempt", "--where", f"user={name}", "--for", "1h", "--reason", "a demo")
    before = totals()
    forget(name, "--yes")
    assert totals() == before and "2" in groups(report("--by", "job"))
    run("reclaim", "exempt", "--where", "user=forgotten-1", "--revoke")


def test_a_dismissed_finding_stays_dismissed(register):
    register(REGISTER.replace('account = "*"', 'account = "ml"') % '"nobody"')
    month_of("zelda")
    theirs = [one for one in shown("findings")["findings"] if "zelda" in json.dumps(one)]
    assert len({one["rule"] for one in theirs}) > 1
    for one in theirs:
        run("findings", "dismiss", one["id"], "--reason", "known")
    others = shown("findings")["count"]
    forget("zelda", "--yes")
    dismissed = shown("findings", "--status", "dismissed")["findings"]
    assert shown("findings")["count"] == others and len(dismissed) == len(theirs)
    assert not {one["id"] for one in dismissed} & {one["id"] for one in theirs}
    assert sum(one["reviewed"] for one in shown("findings", "precision")["rules"]) == len(theirs)


def test_what_people_type_later_gets_the_alias():
    month_of("zelda")
    forget("zelda", "--yes")
    run("reclaim", "exempt", "--where", "user=zelda", "--for", "1h", "--reason", "zelda asked")
    finding = shown("findings")["findings"][0]
    run("findings", "ack", finding["id"], "--reason", "told zelda")
    log = run("reclaim", "log", "--format", "json").stdout
    assert "zelda" not in log and "forgotten-1 asked" in log and "told forgotten-1" in log
    run("reclaim", "exempt", "--where", "user=forgotten-1", "--revoke")


def test_a_running_server_forgets_too(start, stored_bytes, finish):
    hub = start.server()
    now = int(time.time())
    job = dict(job="1", user="zelda", node="n1", gpu=0, start=now - 600)
    hub.post(jobs=[dict(job, seen=now - 300)])
    assert set(groups(hub.report("by=user"))) == {"zelda"}
    forget("zelda", "--yes")
    finish("zelda")
    assert b"zelda" not in stored_bytes()
    hub.post(jobs=[dict(job, seen=now)])
    hours = groups(hub.report("by=user"))
    assert {user: round(3600 * own["allocated"]) for user, own in hours.items()} == {
        "forgotten-1": 600
    }


@pytest.mark.embedded_only
@on_beds("shards", "current", "replicas")
def test_on_clickhouse_a_stopped_attempt_gives_no_wrong_bill(store, register, finish):
    register(REGISTER % '["zelda", "forgotten-1"]')
    month_of("zelda")
    # More names than one query can hold.
    rows = [(f"zelda-{n}", "zelda", "ml", "", "n2", 0, n, n + 1) for n in range(TEN, TEN + 3000)]
    run("import", write_table("many.csv", HEADER, rows))
    run("bill", "close", "2026-03", "--rate", 2.003)
    before = totals()
    # A close that lost must not come to count.
    lost = "SELECT position, 1, month, `from`, `to`, 0, 'zelda', terms, 0, 0 FROM $closes"
    store.sql(1, "INSERT INTO $closes " + lost)

    store.sql(1, "RENAME TABLE $audit TO $away")
    run("store", "forget", "--user", "zelda", "--yes", status=1)
    store.sql(1, "RENAME TABLE $away TO $audit")
    assert set(groups(report("--by", "user"))) == {"forgotten-1", "zelda2", "zelda.b"}
    for line in (("bill", "--month", "2026-03"), ("reclaim", "log"), ("store", "backup", "copy")):
        assert "store forget" in run(*line, status=1).stderr

    assert forget("zelda", "--yes")["records"] > 3000
    assert totals() == before and shown("store", "check")["whole"]
    finish("zelda")
    assert "zelda" not in every_row(store.shards).replace("zelda2", "").replace("zelda.b", "")
    assert "jupyter-forgotten-1" in exported_from()["signals.csv"]
