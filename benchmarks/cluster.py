"""An hour of a large fleet, sent to several servers that share a store on two ClickHouse shards."""

import argparse
import json
import random
import sqlite3
import subprocess
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from live import CARDS, WINDOW, Program, batch_of, renamed, started
from measure import Cost, cost_so_far, mib_in

BED = Path(__file__).resolve().parents[1] / "tests" / "beds" / "clickhouse.sh"
PORT = 18900
STORE = f"clickhouse://127.0.0.1:{PORT + 1}/fleet"
START = 1772445600
QUESTIONS = (
    "report?by=project&from=2026-03-02&to=2026-03-03&tz=UTC",
    "report?by=project",
    "findings?top=5",
    "job?id=7",
)
# So that nodes do not all send the same values, which would compress too well.
MODELS = 50


def ask(shard: int, sql: str) -> str:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{PORT + shard}", sql.encode()) as answer:
        return str(answer.read().decode())


def mib_on_cluster(table: str) -> float:
    """Once its parts have merged, as they do in time."""
    size = f"SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND table = '{table}'"
    for shard in (1, 2):
        ask(shard, f"OPTIMIZE TABLE fleet.{table} FINAL")
    return sum(int(ask(shard, size)) for shard in (1, 2)) / 2**20


def send(server: Program, nodes: range, models: list[str]) -> None:
    for node in nodes:
        server.call("batches", renamed(models[node % MODELS], node))
    server.call("settle", "")


def print_costs(folder: Path, servers: list[Program]) -> None:
    for number, server in enumerate(servers):
        print(
            f"  server {number}: {server.cpu_seconds():.0f} s of CPU, {server.peak_mib():.0f} MiB"
        )
    pids = (int((folder / "bed" / f"pid{shard}").read_text().split()[0]) for shard in (1, 2))
    shards = sum(map(cost_so_far, pids), Cost())
    print(
        f"  both shards: {shards.cpu_seconds:.0f} s of CPU, at most {shards.peak_mib:.0f} MiB each"
    )


def measure(folder: Path, nodes: int, count: int) -> None:
    hour = range(START, START + 3600, WINDOW)
    models = [batch_of(9999, hour, random.Random(seed)) for seed in range(MODELS)]
    (folder / "settings.toml").write_text("")
    with ExitStack() as stack:
        servers = [
            stack.enter_context(
                started(folder, "serve", "--no-local", store=f"{STORE}?folder=server{number}")
            )
            for number in range(count)
        ]
        began = time.monotonic()
        with ThreadPoolExecutor(count) as pool:
            shares = (range(number, nodes, count) for number in range(count))
            list(pool.map(send, servers, shares, [models] * count))
        seconds = time.monotonic() - began
        print(f"an hour of {CARDS * nodes:,} cards: in the books after {seconds:.0f} s")
        print_costs(folder, servers)
        for server in servers:
            hours = json.loads(server.call("report?queue=false"))["gpu_hours"]
            print(f"  GPU-hours sent {CARDS * nodes}, measured {hours['used'] + hours['idle']:.3f}")
        for question in QUESTIONS:
            began = time.monotonic()
            servers[0].call(question)
            print(f"  {question}: {time.monotonic() - began:.1f} s")
    for table in ("samples", "pages", "changes"):
        print(f"  {table}: {mib_on_cluster(table):.0f} MiB on the cluster")
    began = time.monotonic()
    with started(folder, "serve", "--no-local", store=f"{STORE}?folder=new"):
        seconds = time.monotonic() - began
    (mirror,) = (folder / "new").rglob("books.db")
    with closing(sqlite3.connect(mirror)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    print(f"  a new machine's mirror: {mib_in(folder / 'new'):.0f} MiB, in {seconds:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cards", type=int, default=100_000)
    parser.add_argument("--servers", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        bed = Path(name) / "bed"
        try:
            subprocess.run([BED, "up", bed, str(PORT)], check=True)
            measure(Path(name), options.cards // CARDS, options.servers)
        finally:
            subprocess.run([BED, "down", bed], check=True)


if __name__ == "__main__":
    main()
