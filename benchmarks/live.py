"""Measures what the agent costs a node, and how a server bears a fleet of agents."""

import argparse
import http.client
import json
import os
import random
import re
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parent.parent / "build"
CARDS = 8
WINDOW = 30
QUERIES = ("report?by=project", "report?by=project&last=1h", "findings?top=5", "job?id=7")

Json = dict[str, Any]


@dataclass
class Program:
    pid: int
    address: str

    def cpu_seconds(self) -> float:
        """Of all its threads, past and present, to the nanosecond."""
        return time.clock_gettime(~self.pid << 3 | 2)

    def peak_mib(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    def call(self, path: str, body: str | None = None) -> bytes:
        connection = http.client.HTTPConnection(self.address, timeout=3600)
        connection.request("GET" if body is None else "POST", "/api/v1/" + path, body)
        answer = connection.getresponse()
        text = answer.read()
        connection.close()
        if answer.status >= 300:
            raise RuntimeError(f"{path}: {answer.status} {text.decode()}")
        return text


@contextmanager
def started(folder: Path, *arguments: str, store: str = "store") -> Iterator[Program]:
    log = folder / f"{len(list(folder.glob('*.log')))}.log"
    line = [str(BUILD / "gputally"), *arguments, "--listen", "127.0.0.1:0", "--store", store]
    environment = {"GPUTALLY_CONFIG": "settings.toml", "NVML_SCENARIO": "scenario.txt"}
    with log.open("w") as file:
        process = subprocess.Popen(line, cwd=folder, env=environment, stderr=file)
    try:
        while not (said := re.search(r"at http://(\S+)\n", log.read_text())):
            if process.poll() is not None:
                raise RuntimeError(log.read_text())
            time.sleep(0.1)
        yield Program(process.pid, said[1])
    finally:
        process.kill()
        process.wait()


def measure_agent(folder: Path, seconds: int) -> None:
    """The stand-in's own work is in the figures, and a real driver's is not."""
    fields = (
        "name=NVIDIA_H100_80GB_HBM3 util=97,99,91 memory_util=40 encoder=0 decoder=0 "
        "used_mib=70000 total_mib=81559 watts=650,690 limit=700 celsius=66 mhz=1980 "
        "events=4 corrected=0 uncorrected=0 gpm=1 "
        + " ".join(f"gpm{n}=40,45" for n in (1, 2, 3, 5, 10, 11, 12, 13, 20, 21, 60, 61))
    )
    lines = [f"card uuid=GPU-{n} minor={n} {fields}\n" for n in range(CARDS)]
    lines += [f"process on=GPU-{n} pid={os.getpid()} mib=69000\n" for n in range(CARDS)]
    (folder / "scenario.txt").write_text("".join(lines))
    library = BUILD / "stand_ins" / "new" / "libnvidia-ml.so.1"
    (folder / "settings.toml").write_text(f'[agent]\nnvml_library = "{library}"\nspool = "spool"\n')
    with started(folder, "serve", "--no-local") as server:
        with started(folder, "agent", "--server", f"http://{server.address}") as agent:
            time.sleep(2)
            before = agent.cpu_seconds()
            time.sleep(seconds)
            share = (agent.cpu_seconds() - before) / seconds
            cards = json.loads(server.call("report"))["fleet"]["cards"]
            print(
                f"agent, {cards} cards: {agent.peak_mib():.1f} MiB at most, {share:.3%} of a core"
            )


def batch_of(node: int, starts: range, chance: random.Random) -> str:
    """What an agent sends: every column of eight cards, a job on each four, and the host."""
    name = f"gpu{node:04}"
    samples: list[Json] = []
    for gpu in range(CARDS):
        card = dict(
            node=name,
            gpu=gpu,
            uuid=f"GPU-{node:08}-{gpu}",
            source="agent",
            gpu_model="NVIDIA H100 80GB HBM3",
        )
        rows, shares = [], []
        for start in starts:
            busy = round(chance.uniform(0.85, 1), 4)
            row: Json = dict(time=start, seconds=WINDOW, util=round(100 * busy, 2))
            for ratio in ("graphics", "sm", "tensor", "dram", "fp32", "fp16"):
                row[ratio + "_active"] = round(busy * chance.uniform(0.7, 0.8), 4)
            for way in ("pcie_rx", "pcie_tx", "nvlink_rx", "nvlink_tx"):
                row[way + "_bytes_s"] = chance.randrange(10**9)
            rows.append(
                row
                | dict(
                    sm_occupancy=0.3,
                    fp64_active=0,
                    memory_util=40,
                    encoder_util=0,
                    decoder_util=0,
                    memory_used_mib=70000,
                    memory_free_mib=11559,
                    memory_total_mib=81559,
                    memory_max_mib=70000,
                    power_w=round(650 * busy, 1),
                    power_max_w=690,
                    power_limit_w=700,
                    temp_c=66,
                    sm_clock_mhz=1980,
                    clock_events=0,
                    xid=0,
                    unhealthy=0,
                    busy_min=0.8,
                    busy_max=1,
                    rest_share=0,
                    ecc_corrected=0,
                    ecc_uncorrected=0,
                )
            )
            shares.append(dict(time=start, seconds=WINDOW, job_busy=busy, job_memory_mib=69000))
        job = 2 * node + gpu // 4
        samples += [
            card | dict(rows=rows),
            card | dict(job=str(job), project=f"team{job % 40}", rows=shares),
        ]
    signals = [
        dict(
            time=start + WINDOW // 2,
            name=signal,
            value=chance.randrange(100),
            node=name,
            source="agent",
        )
        for start in starts
        for signal in (
            "cpu_util",
            "cpu_iowait",
            "disk_read_bytes_s",
            "net_rx_bytes_s",
            "net_tx_bytes_s",
        )
    ]
    return json.dumps(dict(gputally_batch=1, agent=name, samples=samples, signals=signals))


def renamed(model: str, node: int) -> str:
    """The batch of node 9999, as another node's. That is quicker than making one."""
    body = model.replace("gpu9999", f"gpu{node:04}").replace("GPU-00009999", f"GPU-{node:08}")
    for half in (0, 1):
        job = 2 * node + half
        body = body.replace(
            f'"{19998 + half}", "project": "team{38 + half}"',
            f'"{job}", "project": "team{job % 40}"',
        )
    return body


def spread(seconds: list[float]) -> str:
    ordered = sorted(seconds)
    figures = (statistics.median(ordered), ordered[len(ordered) * 99 // 100], ordered[-1])
    return "median {:.3f} s, 99% {:.3f} s, worst {:.3f} s".format(*figures)


class Fleet:
    """Agents that each report once in a window, and a reader who asks again and again."""

    def __init__(self, server: Program, agents: int, windows: range) -> None:
        self.server, self.agents, self.windows = server, agents, windows
        self.writes: list[float] = []
        self.reads: dict[str, list[float]] = {query: [] for query in QUERIES}
        self.lags: list[float] = []

    def write(self, nodes: range) -> None:
        chance = random.Random(nodes.start)
        for start in self.windows:
            for node in nodes:
                # Agents spread themselves over a third of the window.
                due = start + WINDOW + node / self.agents * WINDOW / 3
                body = batch_of(node, range(start, start + 1), chance)
                time.sleep(max(due - time.time(), 0))
                self.server.call("batches", body)
                self.writes.append(time.time() - due)

    def read(self) -> None:
        for query in QUERIES:
            asked = time.time()
            answer = json.loads(self.server.call(query))
            self.reads[query].append(time.time() - asked)
            if query == QUERIES[0]:
                self.lags.append(time.time() - datetime.fromisoformat(answer["to"]).timestamp())
            time.sleep(2)

    def run(self) -> None:
        lanes = min(self.agents, 50)
        threads = [
            threading.Thread(target=self.write, args=(range(lane, self.agents, lanes),))
            for lane in range(lanes)
        ]
        for thread in threads:
            thread.start()
        while any(thread.is_alive() for thread in threads):
            self.read()


def measure_server(folder: Path, agents: int, seconds: int, hours: float) -> None:
    (folder / "settings.toml").write_text("")
    with started(folder, "serve", "--no-local") as server:
        # A round derives each node's day again, so the day so far is part of the load.
        now = int(time.time()) // WINDOW * WINDOW
        past = range(now - max(int(hours * 120), 1) * WINDOW, now, WINDOW)
        for hour in range(0, len(past), 120):
            model = batch_of(9999, past[hour : hour + 120], random.Random(hour))
            for node in range(agents):
                server.call("batches", renamed(model, node))
        server.call("settle", "")

        first = int(time.time()) // WINDOW * WINDOW
        fleet = Fleet(server, agents, range(first, first + seconds, WINDOW))
        began, before = time.time(), server.cpu_seconds()
        fleet.run()
        cores = (server.cpu_seconds() - before) / (time.time() - began)
        server.call("settle", "")
        books = json.loads(server.call("report"))
        measured = books["gpu_hours"]["used"] + books["gpu_hours"]["idle"]
        sent = (len(past) + len(fleet.windows)) * agents * CARDS * WINDOW / 3600

        cards = books["fleet"]["cards"]
        keeper = json.loads(server.call("sources"))["sources"][0]
        print(f"server, {agents} agents, {cards} cards, {hours:g} h of samples before")
        print(f"  {cores:.2f} cores, {server.peak_mib():.0f} MiB at most; {keeper['detail']}")
        print(f"  GPU-hours sent {sent:.3f}, in the books {measured:.3f}")
        print(f"  {len(fleet.writes)} writes acknowledged: {spread(fleet.writes)}")
        for query, waits in fleet.reads.items():
            print(f"  {query}: {spread(waits)}")
        print(f"  the books were behind by: {spread(fleet.lags)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("agent", "server"))
    parser.add_argument("--seconds", type=int, default=300, help="how long each part runs")
    parser.add_argument("--agents", type=int, default=1250)
    parser.add_argument("--hours", type=float, default=1, help="of samples in the store at first")
    options = parser.parse_args()
    if options.only != "server":
        with tempfile.TemporaryDirectory() as folder:
            measure_agent(Path(folder), options.seconds)
    if options.only != "agent":
        with tempfile.TemporaryDirectory() as folder:
            measure_server(Path(folder), options.agents, options.seconds, options.hours)


if __name__ == "__main__":
    main()
