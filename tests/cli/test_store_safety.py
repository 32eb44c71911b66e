"""A store stays private, whole and readable: beside a server, on a full disk, and after a kill."""

import fcntl
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
from live import lacking, wait_until
from support import ROOT, TEN, command, figures, findings, report, run, shown, write_table

pytestmark = pytest.mark.embedded_only
STORE = Path(".store")


def add_job(name="1", hours=3, *flags):
    row = (name, TEN, TEN + 3600 * hours, f"n{name}", 0, "secret", "team=eyes")
    jobs = write_table("jobs.csv", "job,start,end,node,gpu,project,labels", [row])
    rest = [(TEN, 3600 * hours, f"n{name}", 0, 0, 60, 400)]
    samples = write_table("samples.csv", "time,seconds,node,gpu,util,power_w,power_limit_w", rest)
    return run("import", jobs, samples, *flags)


def change(sql, file="gputally.db"):
    with closing(sqlite3.connect(STORE / file)) as database:
        return database.executescript(sql)


def ledger():
    with closing(sqlite3.connect(STORE / "gputally.db")) as database:
        return [
            database.execute(f"SELECT * FROM {t}").fetchall() for t in ("diagnosis", "findings")
        ]


def open_to_others(folder):
    return [
        str(one) for one in (Path(folder), *Path(folder).rglob("*")) if one.stat().st_mode & 0o77
    ]


@pytest.mark.parametrize(
    "damage",
    [
        'UPDATE jobs SET "end" = "end" + 1',
        "UPDATE jobs SET project = 'secreT'",
        "UPDATE cards SET gpus = 9",
        "UPDATE outages SET state = 'faulty'",
        "UPDATE series SET gpu = 1",
        "UPDATE imports SET complete = 0 WHERE id = 1",
    ],
)
def test_a_changed_record_is_found_and_never_billed(damage):
    add_job()
    run("import", write_table("cards.csv", "node,gpus,from", [("n1", 8, TEN)]))
    run(
        "import",
        write_table("outages.csv", "node,from,to,state", [("n1", TEN, TEN + 9, "drained")]),
    )
    books = figures(report())
    change(damage)
    assert "records" in [one["part"] for one in shown("store", "check", status=1)["damage"]]
    assert "store check" in run("store", "rebuild", status=1).stderr
    assert figures(report()) == books
    run("store", "rebuild", "--into", "new")
    assert shown("store", "check", "--store", "new")["whole"]
    run("import", *Path().glob("*.csv"), "--store", "new")
    assert figures(report("--store", "new")) == books


def test_a_changed_charge_or_log_entry_is_found():
    add_job()
    run("bill", "close", "2026-03", "--rate", 2, "--force")
    run("reclaim", "exempt", "--where", "project=secret", "--for", "1d", "--reason", "a paper")
    change("DROP TRIGGER charges_stay; UPDATE charges SET project = 'secreT'", "bills.db")
    change("DROP TRIGGER entries_stay; UPDATE entries SET until = until + 1", "audit.db")
    damage = shown("store", "check", status=1)["damage"]
    assert [one["file"] for one in damage] == ["audit.db", "bills.db"]
    assert "checksum" in run("bill", "--month", "2026-03", status=1).stderr


def test_a_live_record_that_is_seen_again_keeps_its_checksum_true(start):
    hub = start.server()
    for later in (60, 120, 90):
        sight = dict(node="n1", gpu=0, seen=TEN + later)
        card = dict(sight, observed=True, **{"from": TEN - later})
        hub.post(jobs=[dict(sight, job="1", start=TEN)], cards=[card])
        assert shown("store", "check")["whole"] and hub.report()
    assert shown("store", "check")["whole"]


def test_no_command_derives_a_servers_store_under_its_own_settings(start, machine):
    add_job()
    hub = start.server()
    assert len(hub.get("findings")["findings"]) == 1
    before = ledger()
    Path("other.toml").write_text('rules.hoarding_after = "4h"')
    other = ("--config", "other.toml")
    assert "other settings" in run("report", *other).stderr and len(findings(*other)) == 1
    run("store", "rebuild", *other, status=1)
    assert "other settings" in run("bill", "close", "2026-03", "--rate", 1, *other, status=1).stderr
    Path("owners.toml").write_text('rules = [{ account = "secret", project = { label = "team" } }]')
    assert "labels" in run("report", "--register", "owners.toml", status=1).stderr
    assert ledger() == before

    assert "other settings" in add_job("2", 3, *other).stderr
    assert ledger()[0] == before[0] and len(hub.get("findings")["findings"]) == 2


def test_a_command_has_what_the_server_acknowledged_without_writing_it(start):
    hub = start("serve", "--no-local", "--interval", "60s")
    hub.report()
    hub.post(jobs=[dict(job="1", node="n1", gpus=1, start=TEN, end=TEN + 3600)])
    hub.process.send_signal(signal.SIGSTOP)
    with subprocess.Popen(command("report", "--format", "json"), stdout=subprocess.PIPE) as reader:
        time.sleep(1)
        waited = reader.poll() is None
        hub.process.send_signal(signal.SIGCONT)
        assert waited and json.load(reader.stdout)["gpu_hours"]["allocated"] == 1


def test_a_ledger_of_a_later_release_is_left_as_it_is(start):
    add_job()
    change("UPDATE derivation SET version = version + 1")
    before = (STORE / "gputally.db").read_bytes()
    for arguments in (("report",), ("import", "jobs.csv", "--cluster", "a"), ("store", "rebuild")):
        assert "upgrade gputally" in run(*arguments, status=1).stderr
    hub = start.server()
    wait_until(lambda: hub.call("/healthz")[0] == 503)
    assert "upgrade gputally" in hub.call("/api/v1/report")[1]
    hub.stop()
    assert (STORE / "gputally.db").read_bytes() == before


def unpack_release():
    archive = ROOT / "tests" / "fixtures" / "stores" / "release-d681b69.tar.zst"
    subprocess.run(["tar", "--zstd", "--no-same-owner", "-xf", archive], check=True)
    Path("store").rename(STORE)


def test_a_store_that_an_earlier_server_keeps_is_read_and_not_migrated():
    unpack_release()
    with open(STORE / "serve.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert shown("bill", "--month", "2026-03", "--config", "config.toml")["closed"]
        assert report()["gpu_hours"]["allocated"] > 62 * 24
        assert "restart that server" in run("store", "rebuild", status=1).stderr
    for file, version in (("gputally.db", 8), ("bills.db", 1)):
        with closing(sqlite3.connect(STORE / file)) as database:
            assert database.execute("PRAGMA user_version").fetchone() == (version,)


def test_healthz_fails_while_the_books_cannot_move(start):
    hub = start.server()
    hub.report()
    with open(STORE / "write.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        hub.post(jobs=[dict(job="1", node="n1", gpus=1, start=TEN, end=TEN + 3600)])
        wait_until(lambda: hub.call("/healthz")[0] == 503)
        assert "write lock" in hub.await_source("books", "hung")["detail"]
    wait_until(lambda: hub.call("/healthz")[0] == 200)
    assert hub.report()["gpu_hours"]["allocated"] == 1


@pytest.fixture
def small_disk():
    """Mounts one as the store's folder, and gives a function that fills it."""
    if os.geteuid() != 0:
        lacking("only root can mount a disk")
    Path("disk").mkdir()
    subprocess.run("mount -t tmpfs -o size=8m tmpfs disk".split(), check=True)
    try:
        yield lambda: subprocess.run("cat /dev/zero >>disk/fill 2>/dev/null", shell=True)
    finally:
        subprocess.run(["umount", "--lazy", "disk"], check=True)


@pytest.mark.parametrize("state", ["current", "deferred", "a backup", "released"])
def test_a_full_disk_stops_no_report_export_or_backup(small_disk, state):
    unpack_release() if state == "released" else add_job(
        "1", 3, *["--defer"] * (state == "deferred")
    )
    if state == "a backup":
        run("store", "backup", "disk/store")
    else:
        shutil.copytree(STORE, "disk/store")
    books = figures(report("--to", "2026-05"))
    full = ("--store", "disk/store")
    for arguments in (("store", "check"), ("export", "out"), ("store", "backup", "saved")):
        small_disk()
        run(*arguments, *full)
    small_disk()
    for store in (full, ("--store", "saved")):
        assert figures(report("--to", "2026-05", *store)) == books
    write_table("more.csv", "job,start,end,gpus", [(2, TEN, TEN + 60, 1)])
    assert "free some space" in run("import", "more.csv", *full, status=1).stderr


def test_stores_backups_exports_and_spools_are_private(start):
    usual = os.umask(0)
    try:
        add_job()
        hub = start.server()
        agent = start("agent", "--server", hub.url, "--spool", "spool")
        run("bill", "close", "2026-03", "--rate", 2, "--force")
        run("reclaim")
        run("store", "backup", "saved")
        run("export", "out")
        hub.kill()
        wait_until(lambda: list(Path("spool").glob("batch-*")))
        agent.kill()
    finally:
        os.umask(usual)
    assert [open_to_others(folder) for folder in (STORE, "saved", "out", "spool")] == [[]] * 4


def test_an_upgrade_closes_a_store_that_was_open_to_all():
    unpack_release()
    report()
    assert open_to_others(STORE) == [str(STORE)]


@pytest.mark.plain_build
@pytest.mark.parametrize("state", ["current", "deferred", "without its log", "released"])
def test_a_user_who_may_only_read_gets_reports_and_no_lock(nobody, state):
    unpack_release() if state == "released" else add_job(
        "1", 3, *["--defer"] * (state == "deferred")
    )
    shutil.copytree(STORE, "own")
    books = figures(report("--to", "2026-05", "--store", "own"))
    if state != "released":
        assert nobody(nobody.program, "report").returncode == 1
    if state == "without its log":
        for file in STORE.glob("*.db-*"):
            file.unlink()
    subprocess.run(["chmod", "-R", "a+rX", STORE], check=True)
    before = {file: file.read_bytes() for file in STORE.iterdir()}
    done = nobody(nobody.program, "report", "--to", "2026-05", "--format", "json")
    assert figures(json.loads(done.stdout)) == books, done.stderr
    bill = "bill --month 2026-03 --rate 2"
    for reading in ("findings", "reclaim", "store check", "store imports", bill):
        assert nobody(nobody.program, *reading.split()).returncode == 0, reading
    for writing in ("import own --replace", "store rebuild", "store remove 1 --yes"):
        assert nobody(nobody.program, *writing.split()).returncode == 1, writing
    assert {file: file.read_bytes() for file in STORE.iterdir()} == before


def test_what_a_site_has_opened_stays_open_but_for_the_locks(nobody):
    add_job()
    subprocess.run(["chmod", "-R", "a+rX", STORE], check=True)
    run("bill", "close", "2026-03", "--rate", 2, "--force")
    run("reclaim")
    for file in STORE.iterdir():
        assert (nobody("test", "-r", file).returncode == 0) == (file.suffix != ".lock"), file


def test_a_killed_backup_is_no_store_and_the_next_clears_it():
    run("simulate", "fleet", "--only", "tables", "--nodes", 2, "--days", 1)
    run("import", "fleet/tables")
    Path("mine.partial-1").mkdir()
    with closing(sqlite3.connect(STORE / "bench.db", isolation_level=None)) as obstacle:
        obstacle.execute("BEGIN EXCLUSIVE")
        with subprocess.Popen(command("store", "backup", "monday")) as killed:
            remains = Path(f"monday.partial-{killed.pid}")
            wait_until((remains / "copy.lock").exists)
            shutil.copy(STORE / "gputally.db", remains)
            time.sleep(0.2)
            run("store", "backup", ".store", "--store", "fleet", status=1)
            assert remains.exists()
            killed.kill()
    assert "not been finished" in run("report", "--store", remains, status=1).stderr
    run("store", "backup", "tuesday")
    assert [one.name for one in Path().glob("*.partial-*")] == ["mine.partial-1"]
    assert not Path("tuesday/copy.lock").exists()


def test_a_killed_copy_to_a_cluster_is_no_store_until_it_is_run_again(shards):
    add_job()
    target = shards.new_store()
    with closing(sqlite3.connect(STORE / "bench.db", isolation_level=None)) as obstacle:
        obstacle.execute("BEGIN EXCLUSIVE")
        with subprocess.Popen(command("store", "copy", target)) as killed:
            wait_until(lambda: "no store" not in run("report", "--store", target, status=1).stderr)
            killed.kill()
    for arguments in (("report",), ("store", "check"), ("import", "jobs.csv")):
        assert "not been finished" in run(*arguments, "--store", target, status=1).stderr
    run("store", "copy", target)
    assert figures(report("--store", target)) == figures(report())


def test_two_machines_with_one_name_and_one_path_are_two_writers(shards, start, monkeypatch):
    store = shards.new_store()
    monkeypatch.setenv("XDG_STATE_HOME", "/proc/self/cwd")
    for machine in "ab":
        Path(machine).mkdir()
        with monkeypatch.context() as inside:
            inside.chdir(machine)
            hub = start.server("--store", store)
            hub.log = hub.log.resolve()
        row = dict(time=TEN + 60 * "ab".index(machine), seconds=60, util=100)
        hub.post(samples=[dict(node="n1", gpu=0, job="1", rows=[row])])
        assert hub.call("/api/v1/settle", method="POST")[0] == 204
    query = f"SELECT DISTINCT id FROM {store.split('/')[-1]}.servers"
    assert len(f"{shards.sql(1, query)} {shards.sql(2, query)}".split()) == 2
    assert hub.report()["gpu_hours"]["used"] == pytest.approx(2 / 60)
