"""plan sharing."""

from pathlib import Path

import pytest
import yaml
from fleets import BUSY, Fleet, fleet_with_every_loss, plan, scenarios
from pytest import approx
from support import run


def load(memory, util=10, sm=0.05):
    return dict(util=util, sm_active=sm, power_w=100, memory_used_mib=memory)


def advice_for(job_class, *phases, gpus=(0,), **card):
    fleet = Fleet(**card, n1=4)
    fleet.job("1", 0, "n1", gpus, *phases, workload="w", **{"class": job_class})
    fleet.store()
    (advice,) = plan("sharing")["advice"]
    return advice


H200 = dict(model="NVIDIA H200", memory=143771)


@pytest.mark.parametrize(
    "job_class, readings, card, strategy, share",
    [
        ("inference", load(6000), {}, "mig", "1g.10gb"),
        ("inference", load(9000), {}, "mig", "1g.20gb"),  # With headroom it is over 9,856 MiB.
        ("inference", load(6000, 60, 0.2), {}, "mig", "2g.20gb"),
        ("inference", load(6000, 30, None), {}, "mig", "3g.40gb"),
        ("inference", load(60000), {}, "whole", None),
        ("inference", load(6000, 95, 0.8), {}, "whole", None),
        ("inference", load(14000), H200, "mig", "1g.18gb"),
        ("inference", load(15000), H200, "mig", "1g.35gb"),  # Its 18 GB are 16,384 MiB.
        ("inference", load(3000), dict(model="A100-PCIE-40GB", memory=40960), "mig", "1g.5gb"),
        ("inference", load(6000), dict(model="NVIDIA L40S", memory=46068), "time_slicing", 4),
        ("inference", load(3000), dict(model="Tesla T4", memory=None), "time_slicing", 4),
        ("inference", load(None, 55), {}, "whole", None),
        ("interactive", load(6000), {}, "time_slicing", 8),
        ("interactive", load(30000), {}, "time_slicing", 2),
        ("batch", load(6000, 20), {}, "time_slicing", 4),
        ("batch", load(6000, 100), {}, "mig", "1g.10gb"),
        ("training", load(6000, 0, 0), {}, "whole", None),
        ("", load(6000), {}, "mig", "1g.10gb"),
    ],
)
def test_advice(job_class, readings, card, strategy, share):
    advice = advice_for(job_class, (2, readings), **card)
    assert (advice["strategy"], advice["profile"] or advice["replicas"]) == (strategy, share)
    assert advice["reason"]


def test_a_moments_peak_of_memory_counts():
    advice = advice_for("inference", (1, load(4000)), (1 / 120, load(30000)), (1, load(4000)))
    assert (advice["peak_memory_mib"], advice["profile"]) == (30000, "3g.40gb")


def test_bursts_within_a_low_mean_are_a_high_risk():
    second = 1 / 3600
    advice = advice_for(
        "inference", *[(10 * second, load(4000, 100, 0.95)), (110 * second, load(4000, 0, 0))] * 30
    )
    assert advice["risk"] == "high" and "bursts reach 100%" in advice["reason"]


def test_a_node_with_two_models_keeps_all_of_its_cards():
    fleet = Fleet()
    for gpu in range(2):
        fleet.job(gpu, 0, "n1", [gpu], (1, load(12000)), workload="api")
    fleet.store()
    Path("mixed.csv").write_text(
        "node,gpu,gpu_model\nn1,0,A100-SXM4-80GB\nn1,1,A100-SXM4-80GB\nn1,2,Tesla T4\n"
    )
    run("import", "mixed.csv")
    made = plan("sharing")
    assert "Gres=gpu:TYPE:2,gpu:1g.20gb:2" in made["settings"][1]["text"]
    assert made["freed"]["gpu_hours"] == 2 * 3 / 4


def test_long_rest_does_not_hide_the_work():
    phases = (0.5, load(4000, 100, 0.9)), (20, load(4000, 0, 0))
    assert advice_for("training", *phases)["strategy"] == "whole"


def test_a_job_on_several_cards_keeps_them_whole():
    assert advice_for("inference", (2, load(4000)), gpus=(0, 1))["strategy"] == "whole"


def test_batch_work_on_a_schedule_gets_mig():
    fleet = Fleet(n1=2)
    for day, hour in enumerate((3, 20, 61, 70, 100)):
        batch = {"class": "batch"}
        fleet.job(f"n{day}", 24 * day, "n1", [0], (1, load(4000)), workload="nightly", **batch)
        fleet.job(f"s{day}", hour, "n1", [1], (1, load(4000)), workload="sweep", **batch)
    fleet.store()
    advice = {one["workload"]: one["strategy"] for one in plan("sharing")["advice"]}
    assert advice == {"nightly": "mig", "sweep": "time_slicing"}


def test_cards_are_freed_at_the_real_concurrency():
    fleet = Fleet(n1=8)
    for number in range(12):
        fleet.job(
            number, number // 6, "n1", [number % 6], (1, load(12000, 40, 0.2)), workload="api"
        )
    fleet.job("wide", 2, "n1", range(8), (1, BUSY))
    fleet.store()
    made = plan("sharing", "--rate", 2, "--write", "out")
    assert [[one["profile"] for one in card["instances"]] for card in made["cards"]] == [
        ["2g.20gb"] * 3
    ] * 2
    assert made["cards_freed"] == 4
    assert made["freed"] == approx(dict(gpu_hours=12 * 5 / 7, cards=4 * 5 / 7, cost=24 * 5 / 7))
    assert [one["job"] for one in made["misfits"]] == ["wide"]
    assert yaml.safe_load(Path("out/mig-parted.yaml").read_text())["mig-configs"][
        "gputally-n1"
    ] == [
        {"devices": [0, 1, 2, 3, 4, 5], "mig-enabled": False},
        {"devices": [6], "mig-enabled": True, "mig-devices": {"2g.20gb": 3}},
        {"devices": [7], "mig-enabled": True, "mig-devices": {"2g.20gb": 3}},
    ]
    sharing = scenarios("--sharing")["sharing"]
    assert sharing["won_back"]["gpu_hours"] == approx(12 * 5 / 7)
    assert (sharing["jobs_never_started"], sharing["gpu_hours"]["unserved"]) == (1, 8)


@pytest.mark.parametrize("rare", [load(4000, 90, 0.8), load(70000)])
def test_the_rare_run_that_needs_more_is_listed(rare):
    fleet = Fleet(n1=4)
    for number in range(24):
        readings = rare if number == 7 else load(4000)
        fleet.job(number, number // 4, "n1", [number % 4], (1, readings), workload="api")
    fleet.store()
    made = plan("sharing")
    assert made["advice"][0]["profile"] == "1g.10gb"
    assert [one["job"] for one in made["misfits"]] == ["7"]


def test_a_usual_size_that_holds_more_cards_than_it_uses():
    fleet = Fleet(n1=8)
    for number in range(3):
        fleet.job(
            f"f{number}", number, "n1", range(4), (1, BUSY), resting=(1, 2, 3), workload="fold"
        )
        fleet.job(f"t{number}", number, "n1", range(4, 8), (1, BUSY), workload="train")
    fleet.store()
    (size,) = plan("sharing")["sizes"]
    assert (size["workload"], size["gpus"], size["enough_gpus"]) == ("fold", 4, 1)
    assert size["freed"]["gpu_hours"] == 9


def test_settings_are_written_and_never_over_others():
    fleet_with_every_loss().store()
    assert "nothing was applied" in run("plan", "sharing", "--write", "out").stderr
    plugin = yaml.safe_load(
        yaml.safe_load(Path("out/time-slicing.yaml").read_text())["data"]["replicas-8"]
    )
    assert plugin["sharing"]["timeSlicing"]["resources"] == [
        {"name": "nvidia.com/gpu", "replicas": 8}
    ]
    assert "NodeName=n2 Name=shard File=/dev/nvidia6 Count=8" in Path("out/gres.conf").read_text()
    Path("out/gres.conf").write_text("mine")
    assert "--force" in run("plan", "sharing", "--write", "out", status=1).stderr
    assert Path("out/gres.conf").read_text() == "mine"
