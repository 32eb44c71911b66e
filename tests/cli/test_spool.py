"""Nothing leaves the agent's spool unless the server has it, or it is counted."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest
from live import DIRECT, free_address, wait_until
from other_user import NOBODY
from support import TEN


def spool(number, start=TEN, **more):
    job = dict(job=str(number), node=f"n{number}", gpus=1, start=start, end=start + 3600)
    file = Path("spool", f"batch-{number:014}.json")
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(dict(gputally_batch=1, jobs=[job], **more)))
    return file


def counts(metrics):
    return {name: int(n) for name, n in re.findall(r"^gputally_spool_(\w+) (\d+)", metrics, re.M)}


def hours(hub):
    return hub.report("queue=false")["gpu_hours"]["allocated"]


@pytest.mark.plain_build
def test_batches_wait_for_a_server_whose_clock_is_slow(start, monkeypatch):
    Path("clock").write_text("-5h")
    with monkeypatch.context() as slow:
        slow.setenv("LD_PRELOAD", str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))))
        slow.setenv("FAKETIME_TIMESTAMP_FILE", str(Path("clock").resolve()))
        slow.setenv("FAKETIME_NO_CACHE", "1")
        slow.setenv("FAKETIME_DONT_FAKE_MONOTONIC", "1")
        hub = start.server()
    early = [spool(number, int(time.time()) - 7200) for number in range(40)]
    agent = start("agent", "--server", hub.url, "--spool", "spool")
    assert "in the future" in agent.await_source("server", "failing")["detail"]
    assert all(file.exists() for file in early) and hours(hub) == 0
    Path("next").write_text("+0")
    Path("next").replace("clock")
    wait_until(lambda: hours(hub) == 40)
    assert counts(agent.call("/metrics")[1])["dropped_batches_total"] == 0


def test_a_batch_from_the_far_future_holds_up_no_other(start):
    hub = start.server()
    ahead = spool(0, int(time.time()) + 10**7)
    spool(1)
    start("agent", "--server", hub.url, "--spool", "spool")
    wait_until(lambda: hours(hub) == 1)
    assert ahead.exists()


def test_what_the_server_refuses_is_kept_counted_and_tried_again(start, machine):
    machine.configure("[server]\nmax_body_mib = 1")
    hub = start.server()
    large = spool(0)
    large.write_text(large.read_text()[:-1] + " " * 2**20 + "}")
    for number in range(1, 1100):
        spool(number, nonsense=[])
    spool(1100).write_text("")
    spool(1101)
    agent = start("agent", "--server", hub.url, "--spool", "spool")
    wait_until(lambda: hours(hub) == 1)
    counted = counts(agent.call("/metrics")[1])
    assert (counted["rejected_batches"], counted["dropped_batches_total"]) == (1100, 1)
    assert len(list(Path("spool/rejected").iterdir())) == 1100
    wait_until(lambda: "refused 1,100" in hub.sources().get("agent n1 spool", {}).get("detail", ""))

    machine.configure()
    for program in (hub, agent):
        program.stop()
        program.start()
    wait_until(lambda: hours(hub) == 2)


@pytest.mark.plain_build
def test_a_batch_that_cannot_be_read_stays_and_is_shown(nobody, start, monkeypatch):
    monkeypatch.setenv("GPUTALLY_ADMIN_TOKEN", "a" * 24)
    hub = start.server("--config", "/dev/null")
    hub.token = "a" * 24
    locked = [spool(number) for number in range(3)][1]
    os.chown("spool", 65534, 65534)
    locked.chmod(0o600)
    Path("agent.toml").write_text('agent = { window = "1s", dcgm_exporter = "", node = "n1" }')
    address = free_address()
    line = [*NOBODY, nobody.program, "agent", "--config", "agent.toml", "--spool", "spool"]
    line += ["--server", hub.url, "--listen", address]
    with subprocess.Popen(line, env=dict(os.environ, GPUTALLY_WRITE_TOKEN=hub.token)) as agent:
        try:
            assert "cannot be read" in hub.await_source("agent n1 spool", "failing")["detail"]
            metrics = DIRECT.open(f"http://{address}/metrics").read().decode()
            assert counts(metrics)["unreadable_batches"] == 1 and hours(hub) == 2
            locked.chmod(0o644)
            wait_until(lambda: hours(hub) == 3)
        finally:
            agent.kill()
