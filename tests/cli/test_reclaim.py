"""Reclaim's decisions, and its restarts. test_live_reclaim.py has the real schedulers."""

import email
import email.policy
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest
from fleets import BUSY, IDLE
from live import mail_server
from support import command, run, shown, write_table


@pytest.mark.both_stores
def test_a_dry_run_says_why_each_idle_job_is_spared_and_does_nothing(site):
    tomorrow = time.strftime("%Y-%m-%d", time.gmtime(site.now + 86400))
    site.job("1", IDLE)
    site.job("2", BUSY)
    site.job("3", [(180, BUSY), (60, IDLE)])
    site.job("4", IDLE, BUSY)
    site.job("5", None)
    site.job("6", [(180, IDLE), (100, None), (50, IDLE)])
    site.job("7", IDLE, until=-600)
    site.job("8", dict(util=0))
    site.job("9", dict(util=0, pcie_rx_bytes_s=1000))
    site.job("10", dict(util=0, pcie_rx_bytes_s=5e9))
    site.job("11", IDLE, **{"class": "inference"})
    site.job("12", IDLE, comment=f"x gputally-exempt until={tomorrow} reason=a demo")
    site.job("13", IDLE, comment="gputally-exempt until=2020-01-01 reason=old")
    site.job("14", IDLE, comment="gputally-exempt until=2099-01-01 reason=for ever")
    site.job("15", IDLE, gang="g")
    site.job("16", BUSY, gang="g")
    site.job("17", IDLE, node="shared", exact=False)
    site.job("18", IDLE, node="shared", exact=False)
    site.job("19", IDLE)
    Path("queue/19").write_text(f"\x1e19\x1fRUNNING\x1f{site.now}\x1fada\x1f\n")
    site.job("20", dict(util=100, sm_active=0.05, power_w=90))
    site.store("breaker_share = 1")
    expected = {
        **dict.fromkeys(["1", "9", "13", "14"], "warn"),
        **dict.fromkeys(["4", "g"], "working_card"),
        **dict.fromkeys(["5", "6"], "unmeasured"),
        **dict.fromkeys(["17", "18"], "inexact_match"),
        "7": "stale",
        "8": "unconfirmed",
        "10": "contradicted",
        "11": "inference",
        "12": "exempt",
        "19": "gone",
    }
    assert site.decisions() == site.decisions() == expected
    assert site.heard == site.calls("") == [] and site.events("1") == ["would_warn"]
    (entry,) = shown("reclaim", "log", "--where", "job=6")["entries"]
    assert entry["evidence"]["coverage"] == pytest.approx(70 / 120, abs=0.01)
    if Path(".store").exists():
        with pytest.raises(sqlite3.IntegrityError):
            sqlite3.connect(".store/audit.db").execute("DELETE FROM entries")


def test_policies_go_by_team_class_and_partition(site):
    site.job("1", IDLE, hours=1, pool="debug")
    site.job("2", IDLE, hours=1)
    site.job("3", IDLE, project="vip")
    site.job("4", [(180, BUSY), (15, IDLE)], workload="jupyter")
    site.job("5", BUSY, workload="jupyter")
    site.job("6", IDLE, project="apis", **{"class": "inference"})
    site.job("7", IDLE, project="gentle")
    site.store(
        """
        breaker_share = 1
        timeout = "2h"
        policies = [{ partition = "debug", after = "30m" }, { project = "vip", action = "none" },
          { project = "api*", class = "inference", spare_inference = false },
          { project = "gentle", action = "warn" }]
        """
    )
    assert site.decisions() == {
        "1": "warn",
        "3": "policy",
        "4": "warn",
        "5": "working_card",
        "6": "warn",
        "7": "notify",
    }


def test_with_no_scheduler_it_only_warns_and_once(site):
    site.job("1", IDLE)
    site.samples.append(dict(site.samples[0], node="desk", memory_used_mib=4000))
    site.store()
    for _ in range(2):
        run("reclaim", "--enforce")
    assert sorted((one["job"], one["event"]) for one in site.heard) == [
        ("1", "notified"),
        ("desk:0", "notified"),
    ]
    # That message announced no release, so it is no warning.
    assert site.enforce()["1"] == "warned" and site.calls("") == []


def test_teams_over_their_cap_go_first_within_the_hourly_limit(site, register):
    site.job("1", IDLE, IDLE, hours=5)
    site.job("2", IDLE, project="greedy")
    site.job("3", BUSY, project="greedy")
    register('[[entries]]\nproject = "greedy"\ngpu_cap = 1')
    site.store("most_per_hour = 1")
    assert list(site.enforce().items()) == [("2", "warned"), ("1", "warned")]
    assert site.enforce() == {"2": "freed", "1": "hourly_limit"}
    assert site.enforce() == {"1": "hourly_limit"}
    assert site.calls("scancel") == ["scancel 2"]


@pytest.mark.parametrize("gpus, needed", [(1, ""), (2, "1"), (3, "12"), (5, "")])
def test_only_as_many_go_as_a_waiting_job_needs(site, gpus, needed):
    site.job("1", IDLE, node="n", hours=4)
    site.job("2", IDLE, node="n")
    site.job("3", BUSY, node="n")
    site.waiting("4", gpus)
    site.waiting("5", 2, reason="Dependency")
    run("import", write_table("cards.csv", "node,gpus", [("n", 4)]))
    site.store("only_if_needed = true")
    assert site.decisions() == {job: "warn" if job in needed else "not_needed" for job in "12"}


@pytest.mark.both_stores
def test_the_breaker_stops_everything_until_someone_resumes(site):
    site.job("1", IDLE)
    for name in "23456":
        site.job(name, BUSY)
    site.store()
    assert site.enforce() == {"1": "warned"}
    healthy = site.samples
    site.samples = [healthy[0]] + [
        dict(row, util=0, sm_active=0, power_w=60) for row in healthy[1:]
    ]
    site.store()
    assert set(site.enforce(status=1).values()) == {"breaker"}
    site.samples = healthy
    site.store()
    assert site.enforce(status=1) == {"1": "breaker"}
    run("reclaim", "resume")
    assert site.enforce() == {"1": "warned"} and site.calls("") == []


@pytest.mark.parametrize("below, later", [("", {}), ("below = 0.1", {"1": "fresh_start"})])
def test_one_sample_of_work_in_the_grace_period_saves_a_job(site, below, later):
    site.job("1", IDLE)
    site.store(below)
    assert site.enforce() == {"1": "warned"}
    blip = int(time.time()) + 1
    (rest,) = site.samples
    site.samples = [
        dict(rest, seconds=blip - rest["time"]),
        dict(rest, time=blip, seconds=1, util=30),
        dict(rest, time=blip + 1, seconds=600),
    ]
    site.store(below)
    time.sleep(max(blip + 1 - time.time(), 0))
    assert site.enforce() == {"1": "woke"}
    assert site.enforce() == later and site.calls("") == []


@pytest.mark.both_stores
def test_an_exemption_needs_a_reason_and_an_end_and_voids_the_warning(site):
    site.job("1", IDLE)
    site.job("2", IDLE, project="other")
    site.store()
    site.enforce()
    for flags in (("--for", "1d"), ("--reason", "x"), ("--reason", "x", "--until", "2020-01-01")):
        run("reclaim", "exempt", "1", *flags, status=2)
    run("reclaim", "exempt", "9", "--for", "1d", "--reason", "x", status=1)
    run("reclaim", "exempt", "1", "--for", "1d", "--reason", "a demo")
    assert (
        "spelling"
        in run("reclaim", "exempt", "--where", "project=lm", "--for", "1d", "--reason", "x").stderr
    )
    run("reclaim", "exempt", "--where", "project=other", "--for", "2s", "--reason", "brief")
    assert site.enforce() == {"1": "exempt", "2": "exempt"}
    run("reclaim", "exempt", "1", "--revoke")
    time.sleep(3)
    assert site.enforce() == {"1": "warned", "2": "warned"} and site.calls("") == []


def test_a_failure_is_logged_and_not_tried_again_at_once(site):
    site.job("1", IDLE)
    site.store()
    site.status = 500
    assert site.enforce(status=1) == site.enforce(status=1) == {"1": "undelivered"}
    site.status = 200
    site.enforce()
    Path("scontrol.fails").touch()
    assert site.enforce(status=1) == {"1": "failed"}
    assert site.enforce() == {"1": "fresh_start"} and site.calls("") == []
    assert site.events("1") == ["undelivered", "warned", "releasing", "failed", "spared"]


STEPS = [
    f"{name} {when}"
    for name in ("squeue", "signal", "scontrol", "scancel")
    for when in ("before", "after")
]


@pytest.mark.parametrize("step", ["none", "warning lost", "warning sent", *STEPS[1:]])
def test_a_restart_neither_repeats_an_action_nor_skips_the_warning(site, step):
    site.job("1", IDLE)
    site.store('checkpoint_signal = "USR1"\ncheckpoint_wait = "1s"')
    Path("die").write_text(step)
    if step.startswith("warning"):
        site.status = 500 if step == "warning lost" else 200
        with subprocess.Popen(command("reclaim", "--slurm", "--enforce")) as process:
            site.on_message = process.kill
        assert process.returncode == -signal.SIGKILL and site.events("1") == []
        site.status, site.on_message = 200, lambda: None

    for _ in range(5 if "squeue" in step else 4):
        site.wait_out_grace()
        warned, acted = len(site.heard), site.calls("")
        subprocess.run(command("reclaim", "--slurm", "--enforce"))
        assert warned or site.calls("") == acted

    assert not Path("die").exists() or step not in STEPS
    events = site.events("1")
    assert (
        events[0] == "warned" and events.count("releasing") <= 1 and len(site.calls("scancel")) <= 1
    )
    if step.startswith("signal"):
        # It is not known whether it could save its state, so it starts over.
        assert events[:4] == ["warned", "signalling", "withdrawn", "warned"]
    elif step in ("scontrol before", "scontrol after", "scancel before"):
        assert events[-1] == "releasing" and site.calls("scancel") == []
    else:
        assert events[-1] == "freed" and [line.split()[0] for line in site.calls("")] == [
            "signal",
            "scontrol",
            "scancel",
        ]


def test_names_stay_text_in_slack_and_in_mail(site, machine):
    name = "ü<!channel>\r\nBcc: x@example.org"
    site.job("1", IDLE)
    site.jobs[0].update(job=name, source="")
    site.store()
    Path("slack.url").write_text(site.url + "/secret\n")
    with mail_server() as mail:
        machine.configure(
            f"""[notify]
            slack_url_file = "slack.url"
            smtp_url = "{mail.url}"
            mail_from = "gpus@example.org"
            mail_domain = "example.org"
            """
        )
        run("reclaim", "--enforce")
    assert "&lt;!channel&gt;" in site.heard[0]["text"] and "<" not in site.heard[0]["text"]
    ((to, text),) = mail.received
    message = email.message_from_bytes(text, policy=email.policy.default)
    assert (
        to == ["ada@example.org"] and "Bcc" not in message and "ü<!channel>" in message["Subject"]
    )
    assert "secret" not in run("reclaim", "log", "--format", "json").stdout


def test_it_never_enforces_without_a_way_to_warn(site, machine):
    site.job("1", IDLE)
    site.store()
    machine.configure()
    for arguments in (("reclaim", "--slurm"), ("serve", "--listen", "127.0.0.1:0")):
        assert "[notify]" in run(*arguments, "--enforce", status=1).stderr


def test_it_keeps_to_the_clusters_that_its_schedulers_run(site):
    site.job("1", IDLE, cluster="east")
    site.store('clusters = ["west"]')
    assert site.decisions() == {}
    site.store('clusters = ["west", "east"]')
    assert site.decisions() == {"1": "warn"}
