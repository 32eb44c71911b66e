"""A real ClickHouse cluster of two shards, for each process of the test run."""

import itertools
import os
import shutil
import socket
import subprocess

import pytest
from live import DIRECT, lacking
from support import ROOT

SCRIPT = ROOT / "tests" / "beds" / "clickhouse.sh"


class Shards:
    def __init__(self, folder, port):
        self.folder, self.port = folder, port
        self.hosts = {shard: f"127.0.0.1:{port + shard}" for shard in (1, 2)}
        self.numbers = itertools.count()
        self.made = []
        self.environment = dict(os.environ)  # Some tests change the PATH.

    def up(self, *shard):
        self.script("up", self.folder, self.port, *shard)

    def down(self, *shard):
        self.script("down", self.folder, *shard)

    def script(self, *arguments):
        subprocess.run([SCRIPT, *map(str, arguments)], check=True, env=self.environment)

    def sql(self, shard, text):
        with DIRECT.open(f"http://{self.hosts[shard]}", text.encode()) as answer:
            return answer.read().decode().strip()

    def new_store(self):
        self.made.append(f"test{next(self.numbers)}")
        return f"clickhouse://{self.hosts[1]}/{self.made[-1]}"

    def clear(self):
        self.up()
        for database, shard in itertools.product(self.made, self.hosts):
            self.sql(shard, f"DROP DATABASE IF EXISTS {database}")
        self.made.clear()


def is_free(port):
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


def first_port():
    """Each worker has its own series, and passes over shards that an interrupted run left."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    ports = itertools.count(18100 + 20 * worker, 20 * workers)
    return next(port for port in ports if all(is_free(port + n) for n in (1, 2, 11, 12)))


@pytest.fixture(scope="session")
def running_shards(tmp_path_factory):
    if not shutil.which("clickhouse-server"):
        lacking("clickhouse-server is not installed")
    made = Shards(tmp_path_factory.mktemp("clickhouse"), first_port())
    try:
        made.up()
        yield made
    finally:
        made.down()


@pytest.fixture
def shards(running_shards):
    yield running_shards
    running_shards.clear()
