"""All that a release stored opens whole, and says what that release said of it."""

import csv
import json
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
from live import wait_until
from shards import on_beds
from support import ROOT, command, figures, groups, run, shown

pytestmark = pytest.mark.embedded_only
SITE = ("--config", "config.toml", "--store", "store")


def unpack(name):
    archive = ROOT / "tests" / "fixtures" / "stores" / f"{name}.tar.zst"
    subprocess.run(["tar", "--zstd", "--no-same-owner", "-xf", archive], check=True)


@pytest.fixture
def released(own_folder):
    unpack("release-d681b69")


@pytest.fixture
def released_on_clickhouse(store):
    """Gives the flags that name it. Its label and its local folder get this bed's hosts."""
    unpack("release-d681b69-clickhouse")
    hosts = f"{store.shards.hosts[1]},{store.shards.hosts[2]}"
    (folder,) = Path("store/clickhouse").iterdir()
    folder.rename(folder.with_name(f"{store.database}@{store.shards.hosts[1]}"))
    for shard in (1, 2):
        store.sql(shard, f"CREATE DATABASE {store.database}")
        for file in Path(f"shard{shard}").glob("*.sql"):
            store.sql(shard, file.read_text().replace("TABLE site.", "TABLE $"))
            if file.stem != "store" and (rows := file.with_suffix(".native").read_bytes()):
                insert = f"INSERT INTO {store.database}.{file.stem} FORMAT Native\n"
                store.shards.sql(shard, insert.encode() + rows)
        store.sql(shard, f"INSERT INTO $store VALUES (1, 7, '{hosts}')")
    return ("--config", "config.toml", "--store", f"{store.address}?folder=store")


def said(name):
    return json.loads(Path(f"said/{name}.json").read_text())


def like(old, new):
    """`new`, without the fields that have been added since."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: like(value, new.get(name)) for name, value in old.items()}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [like(*pair) for pair in zip(old, new)]
    return new


def check_books_months_and_logs(site):
    for name, question in said("questions").items():
        old = figures(said(name))
        assert like(old, shown(*question.split(), *site)) == old, name
    assert "acknowledged" in groups(said("report")) and said("log")["count"] == 3
    assert said("april")["closed"] and said("april")["statements"][0]["corrections"] == "40.80"
    assert shown("store", "check", *site)["whole"]
    assert [one["detail"] for one in shown("reclaim", *site)["exemptions"]] == ["deadline"]


def check_records(site):
    run("export", "tables", *site)
    for table in Path("said/tables").iterdir():
        old, new = (
            list(csv.DictReader(file.read_text().splitlines()))
            for file in (table, Path("tables", table.name))
        )
        assert len(new) == len(old)
        for then, now in zip(old, new):
            assert now == dict.fromkeys(now, "") | then, table.name


def test_its_books_closed_months_and_logs_are_as_they_were(released):
    check_books_months_and_logs(SITE)


def test_each_of_its_records_comes_back(released):
    check_records(SITE)


@on_beds("shards", "current", "replicas")
def test_its_store_on_clickhouse_moves_over_whole(store, released_on_clickhouse):
    site = released_on_clickhouse
    for line in (("report",), ("import", "said/tables/jobs.csv")):
        assert "gputally store upgrade" in run(*line, *site, status=1).stderr
    assert "moved the store" in run("store", "upgrade", *site).stderr
    check_books_months_and_logs(site)
    check_records(site)
    assert len(shown("store", "imports", *site)["imports"]) == 6
    assert "has the format" in run("store", "upgrade", *site).stderr
    tables = store.sql(1, f"SHOW TABLES FROM {store.database}")
    assert "baton" not in tables and "pages" not in tables


def test_records_whose_samples_it_had_sent_are_still_entered(released_on_clickhouse):
    """The release sent a batch's samples first, and kept the rest as an entry of kind 3."""
    (inbox,) = Path("store/clickhouse").glob("*/inbox.db")
    with closing(sqlite3.connect(inbox)) as database, database:
        assert database.execute("UPDATE entries SET kind = 3 WHERE kind = 0").rowcount > 0
    run("store", "upgrade", *released_on_clickhouse)
    check_books_months_and_logs(released_on_clickhouse)


@pytest.mark.parametrize("gap", [0, 0.3, 0.6])
def test_upgrades_on_several_machines_at_once_lose_nothing(released_on_clickhouse, store, gap):
    site = released_on_clickhouse
    others = []
    for machine in "abc":
        line = command("store", "upgrade", "--config", "config.toml", *store.on(machine))
        others.append(subprocess.Popen(line))
        time.sleep(gap)
    for process in others:
        process.wait()
    run("store", "upgrade", *site)
    check_books_months_and_logs(site)
    check_records(site)


def test_an_upgrade_that_is_killed_again_and_again_loses_nothing(released_on_clickhouse, store):
    site = released_on_clickhouse
    seconds = 0.02
    while True:
        try:
            subprocess.run(command("store", "upgrade", *site), timeout=seconds, check=True)
            break
        except subprocess.TimeoutExpired:
            seconds *= 1.4
            # Where the old release finds no label, it makes a new store.
            assert min(store.counts("store")) > 0
            done = run("import", "said/tables/outages.csv", "--defer", *site, status=None)
            assert "upgrade" in done.stderr or "1 outage" in done.stderr or "already" in done.stderr
    check_books_months_and_logs(site)
    check_records(site)


def test_its_spool_is_sent(released, start):
    hub = start.server(*SITE)
    start("agent", "--server", hub.url, "--spool", "spool")
    hours = wait_until(lambda: groups(hub.report("by=job")).get("spooled"))
    assert (hours["used"], hours["idle"]) == (0.5, 0.5)
