"""Real ClickHouse clusters of two shards, for each process of the test run."""

import itertools
import os
import shutil
import socket
import subprocess
import urllib.error
from pathlib import Path

import pytest
from live import DIRECT, lacking, wait_until
from support import ROOT, TEN, run, write_table

SCRIPT = ROOT / "tests" / "beds" / "clickhouse.sh"
NEEDS = {
    "shards": shutil.which("clickhouse-server") or "/clickhouse-server",
    "replicas": "/usr/share/java/zookeeper.jar",
    "current": ROOT / "build" / "chdb" / "node_modules" / "chdb",
}


class Shards:
    """tests/beds/clickhouse.sh describes the kinds."""

    def __init__(self, folder, port, kind):
        self.folder, self.port, self.kind = folder, port, kind
        numbers = (1, 2, 3, 4) if kind == "replicas" else (1, 2)
        self.hosts = {number: f"127.0.0.1:{port + number}" for number in numbers}
        self.numbers = itertools.count()
        self.made = []
        self.environment = dict(os.environ)  # Some tests change the PATH.

    def up(self, *servers):
        self.script("up", self.folder, self.port, self.kind, *servers)

    def down(self, *servers):
        self.script("down", self.folder, *servers)

    def script(self, *arguments):
        subprocess.run([SCRIPT, *map(str, arguments)], check=True, env=self.environment)

    def sql(self, server, text):
        body = text if isinstance(text, bytes) else text.encode()
        try:
            with DIRECT.open(f"http://{self.hosts[server]}", body) as answer:
                return answer.read().decode(errors="replace").rstrip("\n")
        except urllib.error.HTTPError as refusal:
            raise RuntimeError(refusal.read().decode()) from None

    def new_store(self):
        self.made.append(f"test{next(self.numbers)}")
        named = {"shards": [1], "replicas": [1, 3], "current": [1, 2]}[self.kind]
        return f"clickhouse://{','.join(map(self.hosts.get, named))}/{self.made[-1]}"

    def await_mutations(self):
        pending = "SELECT count() FROM system.mutations WHERE NOT is_done"
        for server in self.hosts:
            wait_until(lambda: self.sql(server, pending) == "0")

    def age_derivations(self):
        """Makes those of the newest store three hours older."""
        table = f"{self.made[-1]}.derivations"
        young = f"SELECT count() FROM {table} WHERE stored_at > now() - 10000"
        for shard in (1, 2):
            self.sql(shard, f"ALTER TABLE {table} UPDATE stored_at = stored_at - 10800 WHERE 1")
            wait_until(lambda: self.sql(shard, young) == "0")
        self.await_mutations()

    def clear(self):
        self.up()
        for database, server in itertools.product(self.made, self.hosts):
            self.sql(server, f"DROP DATABASE IF EXISTS {database}")
        self.made.clear()


class SharedStore:
    """One store, and any number of machines that each have a folder of their own."""

    def __init__(self, shards):
        self.shards = shards
        self.address = shards.new_store()
        self.database = self.address.rpartition("/")[2]

    def on(self, machine):
        return ("--store", f"{self.address}?folder={machine}")

    def as_reader(self):
        """For a user who may not write, and so derives nothing."""
        return ("--store", self.address.replace("//", "//reader@"))

    def sql(self, server, text):
        """A table's name follows a $."""
        return self.shards.sql(server, text.replace("$", self.database + "."))

    def rows(self, server, text):
        return [line.split("\t") for line in self.sql(server, text).splitlines()]

    def counts(self, rows):
        return [int(self.sql(shard, f"SELECT count() FROM ${rows}")) for shard in (1, 2)]


def on_beds(*kinds):
    """Runs a test on each of these kinds of cluster. One worker has all tests of a rare kind."""
    each = [
        pytest.param(kind, marks=pytest.mark.xdist_group(kind) if kind == "replicas" else ())
        for kind in kinds
    ]
    return pytest.mark.parametrize("shards", each, indirect=True)


def one_job(name="one.csv", job=1, node="n1", cluster=""):
    row = (job, TEN, TEN + 7200, node, 2, cluster)
    return write_table(name, "job,start,end,node,gpus,cluster", [row])


def exported_from(*place):
    run("export", "out", "--force", *place)
    return {file.name: file.read_text() for file in Path("out").iterdir()}


def is_free(port):
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


def first_port():
    """Each worker has its own series, and passes over the beds that are up."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    ports = itertools.count(18100 + 20 * worker, 20 * workers)
    return next(port for port in ports if all(is_free(port + n) for n in range(20)))


@pytest.fixture(scope="session")
def running_shards(tmp_path_factory):
    """Gives the cluster of a kind, which starts on first use."""
    beds = {}

    def bed_of(kind):
        if not os.path.exists(NEEDS[kind]):
            lacking(f"{NEEDS[kind]} is not installed")
        if kind not in beds:
            beds[kind] = Shards(tmp_path_factory.mktemp(kind), first_port(), kind)
            beds[kind].up()
        return beds[kind]

    yield bed_of
    for bed in beds.values():
        bed.down()


@pytest.fixture
def shards(running_shards, request):
    """A test that needs one kind names it as this fixture's parameter."""
    usual = "current" if os.environ.get("GPUTALLY_TEST_ON_CLUSTER") == "current" else "shards"
    bed = running_shards(getattr(request, "param", usual))
    yield bed
    bed.clear()


@pytest.fixture
def store(shards, monkeypatch):
    made = SharedStore(shards)
    monkeypatch.setenv("GPUTALLY_STORE", made.address)
    return made
