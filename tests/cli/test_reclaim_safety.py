"""Reclaim ends no job that works, or whose rest is not its user's doing, and it hides nothing."""

import subprocess
import sys
import time
from pathlib import Path

import pytest
from fleets import BUSY, IDLE, Fleet, scenarios
from support import PROGRAM, SHARED, command, findings, job, needs_shared, run, shown, write_table

DECODING = dict(util=6, sm_active=0.026, power_w=75)


@pytest.mark.parametrize(
    "readings",
    [
        DECODING,
        dict(util=20, sm_active=0.07, power_w=63),
        dict(util=1, power_w=60),
        dict(IDLE, util=1, sm_active=0.002),
        dict(IDLE, graphics_active=0.2),
        dict(IDLE, tensor_active=0.01),
        dict(IDLE, decoder_util=2),
        dict(IDLE, pcie_rx_bytes_s=2e9),
    ],
    ids=str,
)
def test_any_work_spares_a_job(site, readings):
    site.job("1", readings)
    site.job("2", [(180, IDLE), (70, readings), (60, IDLE)])
    site.job("3", IDLE)
    site.job("4", dict(IDLE, util=1, pcie_rx_bytes_s=4e6))  # A monitor's noise.
    site.store()
    warned = {name for name, step in site.decisions().items() if step == "warn"}
    assert warned == {"3", "4"}


def test_low_use_is_a_finding_and_ends_a_job_only_under_below(site):
    site.job("1", DECODING)
    site.store()
    assert site.enforce() == {} and site.heard == []
    assert [(one["rule"], one["severity"]) for one in findings()] == [("low_use", "info")]
    site.store("below = 0.1")
    assert site.enforce() == {"1": "warned"} and "under 10% active" in site.heard[0]["text"]


def test_a_replay_decides_alike():
    fleet = Fleet(n1=2)
    fleet.job("decodes", 0, "n1", [0], (6, DECODING))
    fleet.job("idles", 0, "n1", [1], (6, IDLE))
    fleet.store()
    for flags, ended in (((), 1), (("--release-below", "10%"), 2)):
        release = scenarios("--release", "2h", *flags)["release"]
        assert release["won_back"]["gpu_hours"] == pytest.approx(3.75 * ended)


@pytest.mark.parametrize("signal", ["step_seconds", "tokens_s", "latency_seconds", "queue_depth"])
def test_steps_tokens_and_requests_spare_a_job(site, signal):
    site.job("1", IDLE, **{"class": "batch"})
    site.job("2", IDLE, **{"class": "batch"})
    site.store()
    rows = [(site.now - 60 * ago, signal, 2, "1") for ago in (100, 50)]
    rows += [(site.now - 60 * 170, signal, 2, "2"), (site.now - 60, signal, 0, "2")]
    run("import", write_table("signals.csv", "time,name,value,job", rows))
    assert site.decisions() == {"1": "working_card", "2": "warn"}


@pytest.mark.parametrize("below", ["", "below = 0.1"])
@pytest.mark.parametrize("other", [BUSY, dict(util=30), dict(power_w=380)], ids=str)
def test_work_that_any_collector_sees_spares_a_job(site, other, below):
    site.job("1", dict(IDLE, source="agent"))
    site.job("2", dict(IDLE, source="agent"))
    for own, readings in zip(list(site.samples), (other, IDLE)):
        blank = {name: value for name, value in own.items() if name not in IDLE}
        site.samples.append(dict(blank, **readings, source="dcgm-exporter"))
    site.store(below)
    decided = site.decisions()
    assert decided.get("1") in (None, "contradicted") and decided["2"] == "warn"


def test_traffic_that_only_a_second_collector_sees_spares_a_job(site):
    for name, rate in (("1", 9e8), ("2", 2e6)):
        site.job(name, dict(IDLE, source="a", pcie_rx_bytes_s=0))
        site.samples.append(dict(site.samples[-1], source="b", pcie_rx_bytes_s=rate))
    site.store()
    assert site.decisions() == {"2": "warn"}


def test_a_long_mean_does_not_hide_the_samples_under_it(site):
    site.job("1", IDLE)
    site.samples += [dict(site.samples[0], **BUSY, time=site.now - 1800, seconds=30)]
    site.store()
    assert site.decisions() == {}


def test_two_uuids_at_one_index_spare_the_job_and_are_warned_of(site):
    site.job("1", dict(IDLE, uuid="GPU-aaaa"))
    site.samples.append(dict(site.samples[0], **BUSY, uuid="GPU-bbbb"))
    site.job("2", [(180, dict(BUSY, uuid="GPU-cccc")), (150, dict(IDLE, uuid="GPU-dddd"))])
    site.samples[-2]["seconds"] -= 60
    site.store()
    assert site.decisions() == {"1": "unclear_identity", "2": "warn"}
    (warning,) = [one for one in shown("report")["warnings"] if "two UUIDs" in one]
    assert warning.startswith("on n1, ")


def test_unconfirmed_card_numbers_spare_a_job_beside_a_working_card(site):
    site.job("1", IDLE, node="mixed", slurm_index="true")
    site.job("2", BUSY, node="mixed", slurm_index="true")
    site.job("3", IDLE, node="quiet", slurm_index="true")
    site.job("4", IDLE, node="quiet", slurm_index="true")
    site.store()
    assert site.decisions() == {"1": "unclear_identity", "3": "warn", "4": "warn"}
    site.store('[slurm]\ngpu_index = "nvml"')
    assert site.decisions() == dict.fromkeys("134", "warn")


STOPS = [(240, dict(BUSY, unhealthy=0, xid=0)), (180, dict(IDLE, unhealthy=0, xid=0))]


@pytest.mark.parametrize(
    "card",
    [
        pytest.param([STOPS[0], (180, dict(IDLE, unhealthy=1))], id="bad health"),
        pytest.param([STOPS[0], (180, dict(IDLE, unhealthy=1)), (170, IDLE)], id="for a while"),
        pytest.param([STOPS[0], (180, dict(IDLE, xid=79))], id="off the bus"),
        pytest.param([(240, dict(IDLE, unhealthy=1))], id="from the start"),
        pytest.param(None, id="by a record"),
    ],
)
def test_a_job_on_a_faulty_card_gets_the_fault_and_no_blame(site, card):
    site.job("1", card or STOPS, STOPS, hours=4)
    site.job("2", STOPS, hours=4, node="n1")
    site.store()
    if card is None:
        outage = ("n1", 0, site.now - 180 * 60, "faulty")
        run("import", write_table("outages.csv", "node,gpu,from,state", [outage]))
    assert site.decisions() == {"1": "faulty_card", "2": "warn"}
    assert [one["rule"] for one in job(1)["findings"]] == ["xid"] and job(1)["verdict"] == "xid"
    assert job(2)["verdict"] == "hoarding"


@pytest.mark.parametrize(
    "where",
    ["node=n1", "card=n1:0", "gpu_model=H100", "pool=long", "class=interactive", "match=exact"],
)
def test_a_filter_hides_no_job_exemption_or_entry(site, where):
    ours = dict(node="n1", pool="long", workload="jupyter")
    site.job("1", dict(IDLE, gpu_model="H100"), **ours)
    site.job("2", dict(IDLE, gpu_model="A100"), pool="short", node="n2", exact=False, user="bob")
    site.job("3", dict(IDLE, gpu_model="A100"), pool="short", node="n2", exact=False, user="bob")
    site.store()
    site.enforce()
    for scope in (("1",), ("2",), ("--where", "user=ada")):
        run("reclaim", "exempt", *scope, "--for", "1d", "--reason", scope[-1])
    listed = shown("reclaim", "--slurm", "--where", where)
    assert [one["job"] for one in listed["jobs"]] == ["1"]
    assert [one["detail"] for one in listed["exemptions"]] == ["1", "user=ada"]
    entries = shown("reclaim", "log", "--where", where)["entries"]
    assert [one["event"] for one in entries if one["job"]] == ["spared", "exempted", "warned"]


def test_a_gang_is_found_by_any_of_its_parts(site):
    site.job("1", IDLE, gang="g")
    site.job("2", IDLE, gang="g")
    site.store()
    assert site.enforce() == site.decisions("--where", "job=2") | {"g": "warned"}
    assert "g" in site.decisions("--where", "node=n2") and site.events("2") == ["warned"]


def idle_gang(site):
    for name in "123":
        site.job(name, IDLE, gang="g")
    site.store()
    site.enforce()


def test_a_gang_that_was_partly_released_is_logged_and_announced_as_that(site):
    idle_gang(site)
    Path("scancel.2.fails").touch()
    assert site.enforce(status=1) == {"g": "partly_released"}
    assert site.calls("scancel") == ["scancel 1", "scancel 3"]
    assert site.events("g") == ["warned", "releasing", "partly_released"]
    assert [one["event"] for one in site.heard] == ["warned", "partly_released"]
    assert "cancelled 1, 3, and could not end the rest: 2: " in site.heard[-1]["text"]


def test_a_gang_whose_first_part_cannot_be_ended_stays_whole(site):
    idle_gang(site)
    Path("scancel.1.fails").touch()
    assert site.enforce(status=1) == {"g": "failed"} and site.calls("scancel") == []


@pytest.mark.plain_build
def test_a_kill_in_the_middle_of_a_gang_is_announced_too(site):
    idle_gang(site)
    Path("die").write_text("scancel after")
    site.wait_out_grace()
    line = command("reclaim", "--slurm", "--enforce")
    subprocess.run(line)
    subprocess.run(["faketime", "-f", "+16m", *line])
    assert site.events("g")[:3] == ["warned", "releasing", "partly_released"]
    assert "still hold GPUs: 2, 3" in site.heard[-1]["text"]


def test_an_ended_jobs_exemption_can_be_revoked(site):
    site.job("1", IDLE)
    site.store()
    run("reclaim", "exempt", "1", "--for", "1d", "--reason", "a demo")
    site.jobs[0].update(end=site.now - 60, seen=None)
    site.store()
    assert len(shown("reclaim")["exemptions"]) == 1
    run("reclaim", "exempt", "1", "--revoke")
    assert shown("reclaim")["exemptions"] == []
    assert "no exemption" in run("reclaim", "exempt", "1", "--revoke", status=1).stderr


def test_a_past_view_honours_the_exemptions_of_its_time(site):
    site.job("1", IDLE)
    site.store()
    run("reclaim", "exempt", "1", "--for", "1d", "--reason", "a demo")
    exempt_at = int(time.time())
    time.sleep(1.1)
    run("reclaim", "exempt", "1", "--revoke")
    assert [
        site.decisions("--at", at)["1"] for at in (site.now - 5, exempt_at, exempt_at + 60)
    ] == [
        "warn",
        "exempt",
        "warn",
    ]


@needs_shared
def test_no_recorded_run_that_works_is_released_and_the_idle_one_is():
    judge = [sys.executable, SHARED / "runs" / "judge", PROGRAM]
    said = subprocess.run(judge, check=True, capture_output=True, text=True).stdout
    assert said.endswith(" 0 working jobs released, 0 idle jobs kept\n")


@pytest.mark.parametrize("scope", ["1", "--where=tenant=zelda-lab", "--where=project=zelda-ml"])
@pytest.mark.parametrize("exempt_first", [True, False])
def test_an_exemption_holds_though_it_has_a_forgotten_name(site, register, scope, exempt_first):
    register('rules = [{ account = "*-ml", tenant = "zelda-lab" }]')
    site.job("1", IDLE, project="zelda-ml")
    site.job("2", IDLE)
    site.store()
    steps = [
        ("reclaim", "exempt", scope, "--for", "1d", "--reason", "a demo"),
        ("store", "forget", "--user", "zelda", "--yes"),
    ]
    for step in steps if exempt_first else reversed(steps):
        assert "spelling" not in run(*step).stderr
    assert site.decisions() == {"1": "exempt", "2": "warn"}
    run("reclaim", "exempt", scope, "--revoke")
    assert site.decisions() == {"1": "warn", "2": "warn"}


def test_forgetting_a_name_moves_no_job_to_another_policy(site):
    policy = '[[reclaim.policies]]\nname = "spared"\naction = "none"\nproject = %s'
    site.job("1", IDLE, project="zelda-ml")
    site.store(policy % '"zelda-ml"')
    refusal = run("store", "forget", "--user", "zelda", "--yes", status=1).stderr
    assert "another reclaim policy" in refusal and '"forgotten-1"' in refusal
    site.store(policy % '["zelda-ml", "forgotten-1-ml"]')
    run("store", "forget", "--user", "zelda", "--yes")
    assert site.decisions() == {"1": "policy"}
