"""A server that follows a real Slurm."""

import json
import subprocess
import time
from pathlib import Path

import pytest
from fleets import EVERY_CHANGE, fleet_with_every_loss, plan
from live import exported, wait_until
from pytest import approx
from support import command, groups, report, run


class Server:
    """It runs inside the cluster's own network."""

    def __init__(self, slurm):
        self.slurm = slurm
        self.start()

    def start(self):
        serve = command("serve", "--slurm", "--no-local", "--interval", "1s")
        script = 'echo $$ > server.pid; exec "$@"'
        self.process = subprocess.Popen([*self.slurm.inside, "sh", "-c", script, "sh", *serve])
        wait_until(lambda: self.states() == {"ok"})

    def states(self):
        text = self.slurm("sh", "-c", "curl -s http://127.0.0.1:9477/api/v1/sources || true")
        print(text)
        return {source["state"] for source in json.loads(text or '{"sources": []}')["sources"]}

    def kill(self):
        self.slurm("sh", "-c", f"kill -KILL {int(Path('server.pid').read_text())}")
        self.process.wait()


def held(key):
    return {name: hours["allocated"] * 3600 for name, hours in groups(report("--by", key)).items()}


@pytest.mark.parametrize("through", ["commands", "slurmrestd"])
def test_jobs_have_their_cards_and_hours_across_a_restart(slurm, machine, through):
    if through == "slurmrestd":
        Path("jwt").write_text(slurm("scontrol", "token"))
        machine.configure(
            '[slurm]\nurl = "http://127.0.0.1:18020"\ntoken_file = "jwt"\nuser = "root"'
        )

    def submit(name, seconds, *flags):
        script = f"--wrap=sleep {seconds}"
        return slurm(
            "sbatch", "--parsable", "--output=/dev/null", f"--job-name={name}", script, *flags
        ).strip()

    def accounted():
        rows = slurm("sacct", "-aXnP", "-Snow-1hour", "-oJobName,State,ElapsedRaw").splitlines()
        cells = [row.split("|") for row in rows]
        return {name: int(time) for name, state, time in cells if state.startswith(("COM", "CAN"))}

    server = Server(slurm)
    slurm(
        "scontrol",
        "create",
        "reservation",
        "reservationname=demo",
        "starttime=now",
        "duration=60",
        "nodes=gpu03",
        "users=daemon",
    )
    first = submit("first", 600, "-wgpu01", "--gres=gpu:1")
    wait_until(lambda: held("workload"))
    second = submit("second", 600, "-wgpu01", "--gres=gpu:2")
    waiting = submit("waiting", 600, "-wgpu01", "--gres=gpu:4")
    wait_until(lambda: "second" in held("workload"))
    wait_until(lambda: any(row.get("reason") == "Resources" for row in exported("jobs")))
    slurm("scontrol", "update", "nodename=gpu01", "state=drain", "reason=fan")
    wait_until(lambda: report()["causes"]["unavailable"].get("drained"))
    assert (
        report()["causes"]["unallocated"]["reserved"] > 0 and report()["queue"]["peak_depth"] >= 1
    )

    # While the server is down, one job ends and another comes and goes. Slurm then forgets both.
    server.kill()
    slurm("scancel", waiting, first)
    slurm("scontrol", "delete", "reservationname=demo")
    deleted_at = int(time.time()) + 1
    submit("missed", 3, "-wgpu02", "--gres=gpu:3")
    wait_until(lambda: {"first", "missed"} <= set(accounted()))
    settings = Path(slurm.inside[-1]) / "etc" / "slurm.conf"
    settings.write_text(settings.read_text().replace("MinJobAge=3600", "MinJobAge=2"))
    slurm("scontrol", "reconfigure")
    wait_until(lambda: "missed" not in slurm("scontrol", "show", "jobs"))

    server.start()
    slurm("scancel", second)
    slurm("scontrol", "update", "nodename=gpu01", "state=resume")
    resumed_at = int(time.time()) + 1
    seconds = wait_until(lambda: "second" in accounted() and accounted())
    expected = dict(
        first=seconds["first"], second=2 * seconds["second"], missed=3 * seconds["missed"]
    )
    wait_until(lambda: held("workload") == approx(expected), 30)
    cards = {key for key in held("workload,card,match") if not key.startswith("missed")}
    assert cards == {"first,gpu01:0,exact", "second,gpu01:1,exact", "second,gpu01:2,exact"}
    assert set(held("cluster")) == {"bed"} and report()["fleet"]["cards"] == 10
    assert "reserved" not in report("--from", deleted_at)["causes"]["unallocated"]
    later = ("--from", resumed_at, "--to", resumed_at + 3600)
    wait_until(lambda: report(*later)["gpu_hours"]["available"] == 10)
    server.kill()


def test_the_replay_starts_jobs_in_the_order_that_slurm_did(slurm):
    # Name, cards, nodes, seconds and the limit in minutes. "wide" must wait for "long", so "short"
    # may pass it and "endless" may not.
    jobs = [
        ("long", "a100:4", 1, 15, 10),
        ("half", "a100:2", 1, 9, 10),
        ("wide", "a100:4", 2, 4, 10),
        ("endless", "a100:2", 1, 8, 600),
        ("short", "a100:2", 1, 3, 1),
        ("node", "a100:4", 1, 4, 600),
        ("last", "a100:4", 1, 1, 600),
    ]
    for name, cards, nodes, seconds, limit in jobs:
        slurm(
            "sbatch",
            "--output=/dev/null",
            "--mem=10M",
            f"--job-name={name}",
            f"--gres=gpu:{cards}",
            f"--nodes={nodes}",
            f"--time={limit}",
            f"--wrap=sleep {seconds}",
        )
    wait_until(
        lambda: slurm("sacct", "-aXnP", "-Snow-1hour", "-oState").split()
        == ["COMPLETED"] * len(jobs),
        120,
    )
    slurm(*command("import", "slurm:", "--last", "1h"))

    def starts(*flags):
        listed = plan("replay", "--schedule", "baseline", *flags)["schedule"]
        return [one["workload"] for one in listed]

    real = slurm("sacct", "-aXnP", "-Snow-1hour", "-oStart,JobID,JobName").splitlines()
    assert starts() == [line.split("|")[2] for line in sorted(real)]
    assert starts().index("short") < starts().index("wide") < starts().index("endless")
    assert starts("--baseline", "fifo") != starts() != starts("--baseline", "first-fit")
    assert plan("replay")["baseline_match"]["grade"] == "close"


def test_slurm_takes_the_commands_that_a_plan_writes(slurm):
    fleet_with_every_loss("vision").store()
    run("plan", "replay", *EVERY_CHANGE, "--write", "out")
    for script in ("slurm-caps.sh", "slurm-timeout.sh"):
        slurm("sh", Path("out", script).resolve())
    limits = slurm("sacctmgr", "-nP", "show", "qos", "format=Name,GrpTRES,MaxWall").split()
    assert {"gputally_vision|gres/gpu=8|", "gputally_interactive||08:00:00"} <= set(limits)
    assert "vision|gputally_vision" in slurm(
        "sacctmgr", "-nP", "show", "assoc", "format=Account,DefaultQOS"
    )
    slurm("sbatch", "--test-only", Path("out/slurm-gang.sbatch").resolve(), "true")
