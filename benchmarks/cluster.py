"""An hour of a large fleet in four clusters, sent to servers that share two ClickHouse shards."""

import argparse
import json
import random
import subprocess
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from live import BUILD, CARDS, WINDOW, Program, batch_of, renamed, started
from measure import Cost, cost_so_far, mib_in

BED = Path(__file__).resolve().parents[1] / "tests" / "beds" / "clickhouse.sh"
PORT = 18900
STORE = f"clickhouse://127.0.0.1:{PORT + 1},127.0.0.1:{PORT + 2}/fleet"
START = 1772445600
CLUSTERS = 4
QUESTIONS = (
    "report --by project",
    "report --by project --from 2026-03-02 --to 2026-03-03 --tz UTC",
    "findings --top 5",
    "job 7",
)
# Nodes that sent the same values would compress too well. With this many kinds, none is stored near
# another of its kind.
MODELS = 211


def ask(shard: int, sql: str) -> str:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{PORT + shard}", sql.encode()) as answer:
        return str(answer.read().decode())


def mib_on_cluster(pattern: str) -> float:
    """Once the parts have merged, as they do in time."""
    parts = f"FROM system.parts WHERE active AND database = 'fleet' AND match(table, '{pattern}')"
    for shard in (1, 2):
        for table in ask(shard, "SELECT DISTINCT table " + parts).split():
            ask(shard, f"OPTIMIZE TABLE fleet.{table} FINAL")
    return sum(int(ask(shard, "SELECT sum(bytes_on_disk) " + parts)) for shard in (1, 2)) / 2**20


def hour_of(node: int, models: list[str]) -> str:
    """The agent's batch, with the scheduler's records of the node's two jobs."""
    jobs = [
        dict(job=str(job), project=f"team{job % 40}", submit=START, start=START, end=START + 3600)
        | dict(node=f"gpu{node:04}", gpus=CARDS // 2, source="slurm")
        for job in (2 * node, 2 * node + 1)
    ]
    body = f'{{"jobs": {json.dumps(jobs)}, {renamed(models[node % MODELS], node)[1:]}'
    return body.replace('"source": ', f'"cluster": "c{node % CLUSTERS}", "source": ')


def send(server: Program, nodes: list[int], models: list[str]) -> None:
    for node in nodes:
        server.call("batches", hour_of(node, models))
    server.call("settle", "")


def print_costs(folder: Path, servers: list[Program]) -> None:
    for number, server in enumerate(servers):
        cpu, peak = server.cpu_seconds(), server.peak_mib()
        local = folder / f"server{number}"
        print(
            f"  server {number}: {cpu:.0f} s of CPU, {peak:.0f} MiB; "
            f"{len(list(local.glob('*/*/workspaces/*')))} workspaces of "
            f"{sum(map(mib_in, local.glob('*/*/workspaces'))):.0f} MiB in all"
        )
    took = "SELECT intDiv(sum(took_ms), 1000) FROM fleet.derivations WHERE generation > 0"
    print("  seconds of deriving, by server:", *ask(1, took + " GROUP BY server").split())
    pids = (int((folder / "bed" / f"pid{shard}").read_text().split()[0]) for shard in (1, 2))
    shards = sum(map(cost_so_far, pids), Cost())
    print(
        f"  both shards: {shards.cpu_seconds:.0f} s of CPU, at most {shards.peak_mib:.0f} MiB each"
    )


def loopback_bytes() -> int:
    return int(Path("/proc/net/dev").read_text().split("lo:")[1].split()[0])


def print_reads(folder: Path) -> None:
    """All traffic on loopback is counted, so nothing else may use it meanwhile."""
    for question in QUESTIONS:
        line = [str(BUILD / "gputally"), *question.split(), "--store", f"{STORE}?folder=reader"]
        began, before = time.monotonic(), loopback_bytes()
        subprocess.run(
            line,
            cwd=folder,
            check=True,
            capture_output=True,
            env={"GPUTALLY_CONFIG": "settings.toml"},
        )
        mib = (loopback_bytes() - before) / 2**20
        print(f"  a new reader's {question}: {time.monotonic() - began:.1f} s, {mib:.1f} MiB")
    print(f"  the reader's files: {len(list(folder.glob('reader/**/*')))}")


def measure(folder: Path, nodes: int, count: int) -> None:
    hour = range(START, START + 3600, WINDOW)
    models = [batch_of(9999, hour, random.Random(seed)) for seed in range(min(MODELS, nodes))]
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
            # Each server gets some nodes of every cluster.
            shares = (
                [node for node in range(nodes) if node // CLUSTERS % count == number]
                for number in range(count)
            )
            list(pool.map(send, servers, shares, [models] * count))
        for server in servers:
            while "another server" in server.call("report?queue=false").decode():
                time.sleep(5)
        print(f"an hour of {CARDS * nodes:,} cards: entered after {time.monotonic() - began:.0f} s")
        print_costs(folder, servers)
        for server in servers:
            hours = json.loads(server.call("report?queue=false"))["gpu_hours"]
            print(f"  GPU-hours sent {CARDS * nodes}, measured {hours['used'] + hours['idle']:.3f}")
    print_reads(folder)
    for name, pattern in (
        ("samples", "^(samples|series)$"),
        ("other records", "^(jobs|cards|outages|signals|names|changes)$"),
        ("the ledger, with replaced rows", "^ledger_"),
    ):
        print(f"  {name}: {mib_on_cluster(pattern):.1f} MiB on the shards")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cards", type=int, default=100_000)
    parser.add_argument("--servers", type=int, default=2)
    parser.add_argument(
        "--debian", action="store_true", help="use its ClickHouse, not a current one"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        bed = Path(name) / "bed"
        try:
            subprocess.run(
                [BED, "up", bed, str(PORT), "shards" if options.debian else "current"], check=True
            )
            measure(Path(name), options.cards // CARDS, options.servers)
        finally:
            subprocess.run([BED, "down", bed], check=True)


if __name__ == "__main__":
    main()
