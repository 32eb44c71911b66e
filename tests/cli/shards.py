"""A real ClickHouse cluster of two shards, for each process of the test run."""

import itertools
import os
import shutil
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


@pytest.fixture(scope="session")
def running_shards(tmp_path_factory):
    if not shutil.which("clickhouse-server"):
        lacking("clickhouse-server is not installed")
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
    made = Shards(tmp_path_factory.mktemp("clickhouse"), 18100 + 20 * worker)
    try:
        made.up()
        yield made
    finally:
        made.down()


@pytest.fixture
def shards(running_shards):
    yield running_shards
    running_shards.clear()
