"""Reclaim inside a server, on a real Slurm and a real Kubernetes."""

import json
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from clusters import spec
from fleets import BUSY, IDLE
from live import wait_until
from support import ROOT, command, shown

SETTINGS = """
[notify]
webhook_url_file = "hook.url"
[reclaim]
after = "5s"
grace = "5s"
interval = "2s"
breaker_share = 1
"""
READINGS = dict(busy=BUSY, dark=None, liar=dict(IDLE, power_w=390))
SURVIVORS = {
    "exempt": "exempt",
    "dark": "unmeasured",
    "liar": "contradicted",
    "waker": "woke",
    "deaf": "undelivered",
}
TOMORROW = time.strftime("%Y-%m-%d", time.gmtime(time.time() + 86400))


@contextmanager
def running(inside, *arguments):
    """Its id is of the namespace that it runs in."""
    pid = Path(f"{Path(arguments[0]).name}.pid")
    with subprocess.Popen([*inside, "sh", "-c", f'echo $$ > {pid}; exec "$@"', "sh", *arguments]):
        try:
            yield
        finally:
            subprocess.run([*inside, "sh", "-c", f"kill -KILL {int(pid.read_text())}"], check=True)


def surroundings(server, cards, deaf, wakes, inside=()):
    Path("cards.json").write_text(json.dumps([card for card in cards if card[2]]))
    Path("deaf.txt").write_text(deaf)
    Path("wakes.txt").write_text(wakes)
    return running(inside, sys.executable, str(Path(__file__).with_name("surroundings.py")), server)


def history(job):
    entries = shown("reclaim", "log", "--where", f"job={job}")["entries"]
    return [
        e["reason"] if e["event"] in ("spared", "withdrawn") else e["event"]
        for e in reversed(entries)
    ]


def check_released(job):
    wait_until(lambda: "freed" in history(job))
    assert history(job)[history(job).index("warned") :] == [
        "warned",
        "releasing",
        "released",
        "freed",
    ]


def heard(job):
    messages = map(json.loads, Path("heard.jsonl").read_text().splitlines())
    return [message["event"] for message in messages if message["job"] == job]


def test_on_slurm_an_idle_job_makes_way_and_the_others_survive(slurm, machine):
    machine.configure(
        SETTINGS
        + """
        [slurm]
        gpu_index = "nvml"
        [[reclaim.policies]]
        class = "interactive"
        slurm = "requeue"
        checkpoint_signal = "USR1"
        checkpoint_wait = "2s"
        """
    )

    def submit(gres, *flags, script="sleep 600"):
        return slurm(
            "sbatch",
            "--parsable",
            "--output=/dev/null",
            f"--gres=gpu:{gres}",
            f"--wrap={script}",
            *flags,
        ).strip()

    def field(job, name):
        return re.search(rf"\b{name}=(.*)", slurm("scontrol", "-d", "show", "job", job))[1]

    def state(job):
        return field(job, "JobState").split()[0]

    jobs = {name: submit("a100:1") for name in ("busy", *SURVIVORS)}
    jobs["idle"] = submit("h100:2")
    saving = f"trap 'touch {Path.cwd()}/saved' USR1; while :; do sleep 1; done"
    jobs["saver"] = submit("a100:1", "--job-name=jupyter", script=saving)
    # The task that keeps the array's own id must not take the others with it.
    array = submit("a100:1", "--array=0-1", "--begin=now+1000")
    slurm("scontrol", "update", f"JobId={array}_1", "StartTime=now")
    jobs["task"] = array + "_1"
    slurm(
        "scontrol",
        "update",
        f"JobId={jobs['exempt']}",
        f"Comment=gputally-exempt until={TOMORROW} reason=a demo",
    )
    wait_until(lambda: all(state(job) == "RUNNING" for job in jobs.values()))
    waiting = submit("h100:2")

    cards = [
        (job, dict(node=field(job, "NodeList").split()[0], gpu=int(gpu)), READINGS.get(name, IDLE))
        for name, job in jobs.items()
        for gpu in re.search(r"IDX:([-\d]+)", field(job, "CPU_IDs"))[1].split("-")
    ]
    serve = command("serve", "--slurm", "--enforce", "--no-local", "--interval", "1s")
    with surroundings("http://127.0.0.1:9477", cards, jobs["deaf"], jobs["waker"], slurm.inside):
        with running(slurm.inside, *serve):
            wait_until(
                lambda: Path(".store/audit.db").exists() and "warned" in history(jobs["idle"])
            )
            assert state(waiting) == "PENDING"
        with running(slurm.inside, *serve):
            wait_until(lambda: "freed" in history(jobs["idle"]))
            wait_until(lambda: state(waiting) == "RUNNING")
            wait_until(
                lambda: "freed" in history(jobs["saver"]) and "freed" in history(jobs["task"])
            )
            wait_until(lambda: all(why in history(jobs[name]) for name, why in SURVIVORS.items()))

    assert state(jobs["idle"]) == "CANCELLED" and "GPUs idle" in field(jobs["idle"], "AdminComment")
    assert "gpu:h100:2(IDX:0-1)" in field(waiting, "CPU_IDs")
    assert heard(jobs["idle"])[0] == "warned" and heard(jobs["idle"]).count("released") == 1
    assert field(jobs["saver"], "Restarts").startswith("1") and Path("saved").exists()
    assert state(array + "_0") == "PENDING"
    assert [state(jobs[name]) for name in ("busy", *SURVIVORS)] == ["RUNNING"] * 6


@pytest.mark.xdist_group("kubernetes")
def test_on_kubernetes_idle_pods_make_way_and_the_others_survive(cluster, machine, start):
    machine.configure(SETTINGS)
    cluster("apply", "-f", ROOT / "deploy" / "kubernetes-reclaim-rights.yml")
    cluster(
        "create",
        "rolebinding",
        "reclaim",
        "--clusterrole=gputally-reclaim",
        f"--serviceaccount={cluster.name}:gputally",
    )
    cluster.node("big", {"nvidia.com/gpu": "14"})
    one = spec(1, on="big")

    def pods():
        return {
            pod["metadata"]["name"]: pod
            for pod in json.loads(cluster("get", "pods", "-ojson"))["items"]
        }

    def pod_of(owner):
        return next(name for name in placed if name.startswith(owner))

    for name in ("idle", "busy", *SURVIVORS):
        cluster.pod(name, one)
    cluster(
        "annotate",
        "pod",
        "exempt",
        f"gputally/exempt-until={TOMORROW}",
        "gputally/exempt-reason=a demo",
    )
    for name in ("scaled", "guarded", "mixed"):
        template = dict(metadata=dict(labels=dict(app=name)), spec=one)
        selector = dict(matchLabels=dict(app=name))
        cluster.create(
            "apps/v1",
            "Deployment",
            name,
            spec=dict(replicas=2, selector=selector, template=template),
        )
    cluster.create(
        "batch/v1", "Job", "paused", spec=dict(template=dict(spec=dict(one, restartPolicy="Never")))
    )
    cluster("create", "pdb", "guard", "--selector=app=guarded", "--min-available=1")
    wait_until(lambda: sum("nodeName" in pod["spec"] for pod in pods().values()) == 14)
    placed = list(pods())
    for name in placed:
        ready = dict(status=dict(phase="Running", conditions=[dict(type="Ready", status="True")]))
        cluster("patch", "pod", name, "--subresource=status", "-p", json.dumps(ready))
    wait_until(
        lambda: cluster("get", "pdb", "guard", "-ojsonpath={.status.disruptionsAllowed}") == "1"
    )
    cluster.pod("waiting", spec(4, on="big"))

    readings = dict(READINGS, **{pod_of("mixed"): BUSY})
    cards = [
        (name, dict(node="big", gpu=gpu, job=name, project=cluster.name), readings.get(name, IDLE))
        for gpu, name in enumerate(placed)
    ]
    released = ["idle", pod_of("paused"), "Deployment/scaled"]

    def play_kubelet():
        for name, pod in pods().items():
            if "deletionTimestamp" in pod["metadata"]:
                cluster.delete("pod", name, "--ignore-not-found")
        return all("freed" in history(job) for job in released)

    hub = start.server("--kubernetes", "--enforce")
    with surroundings(hub.url, cards, "deaf", "waker"):
        wait_until(play_kubelet)
        reasons = dict(
            SURVIVORS,
            **{"Deployment/guarded": "disruption_budget", "Deployment/mixed": "working_card"},
        )
        wait_until(lambda: all(why in history(job) for job, why in reasons.items()))
    for job in released:
        check_released(job)
        assert heard(job) == ["warned", "released"]
    assert cluster.bound_at("waiting")
    assert cluster("get", "job", "paused", "-ojsonpath={.spec.suspend}") == "true"
    assert cluster("get", "deployment", "scaled", "-ojsonpath={.spec.replicas}") == "0"
    assert set(pods()) == {
        "waiting",
        *(name for name in placed if not name.startswith(("idle", "paused", "scaled"))),
    }
    assert cluster("get", "events").count("IdleGpusReleased") == 4
