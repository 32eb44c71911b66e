"""Records what the agent sees of one NVIDIA card under known loads. Usage: capture.py FOLDER.

Needs a GPU, nvidia-smi, PyTorch, nvidia-ml-py and a built program. It writes the agent's batches
to agent.json, nvidia-smi's log to query.csv, and to truth.json the loads, the card's energy counter
and the agent's own cost.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pynvml

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("GPUTALLY_PROGRAM", ROOT / "build" / "gputally")
LOAD_SECONDS = 14
TURNS = [
    ["holding"],
    ["matmul"],
    ["one_sm"],
    ["memory_bound"],
    ["half_duty"],
    ["upload"],
    ["holding", "half_duty"],
]
QUERY = (
    "timestamp,index,uuid,name,utilization.gpu,utilization.memory,memory.used,memory.total,"
    "power.draw,power.limit,temperature.gpu,clocks.sm,clocks_event_reasons.active"
)


def run_together(names):
    line = [sys.executable, ROOT / "tests" / "gpu" / "loads.py"]
    running = [
        subprocess.Popen([*line, name, str(LOAD_SECONDS)], stdout=subprocess.PIPE) for name in names
    ]
    return [json.loads(process.communicate()[0]) for process in running]


def energy():
    """On a whole second, as the agent's windows are."""
    time.sleep(1 - time.time() % 1)
    card = pynvml.nvmlDeviceGetHandleByIndex(0)
    return dict(time=time.time(), millijoules=pynvml.nvmlDeviceGetTotalEnergyConsumption(card))


def cost_of(pid):
    ticks = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
    peak = Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), int(peak) / 1024


def main(folder):
    pynvml.nvmlInit()
    # Nothing listens on this port, so every window stays in the spool.
    with socket.socket() as deaf, tempfile.TemporaryDirectory() as spool:
        deaf.bind(("127.0.0.1", 0))
        flags = ["--server", f"http://127.0.0.1:{deaf.getsockname()[1]}", "--spool", spool]
        flags += ["--node", "n1", "--listen", "none", "--window", "5s"]
        agent = subprocess.Popen([PROGRAM, "agent", *flags])
        with (folder / "query.csv").open("w") as log:
            smi = subprocess.Popen(
                ["nvidia-smi", f"--query-gpu={QUERY}", "--format=csv", "-l", "1"], stdout=log
            )
        try:
            time.sleep(5)
            first, (cpu_before, _) = energy(), cost_of(agent.pid)
            turns = [run_together(names) for names in TURNS]
            last, (cpu, mib) = energy(), cost_of(agent.pid)
            time.sleep(2)
        finally:
            for process in (agent, smi):
                process.send_signal(2)
                process.wait()
        batches = sorted(Path(spool).glob("batch-*"))
        (folder / "agent.json").write_bytes(b"".join(map(Path.read_bytes, batches)))
    cost = dict(cpu_seconds=cpu - cpu_before, peak_mib=mib)
    truth = dict(turns=turns, energy=[first, last], agent=cost)
    (folder / "truth.json").write_text(json.dumps(truth, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
