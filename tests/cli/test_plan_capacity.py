"""plan capacity, and report --compare."""


from fleets import BUSY, IDLE, Fleet, at, plan
from pytest import approx
from support import report, run, write_table

DAY = 24


def fleet_of(days, cards_on, readings=None, hours=DAY, wait=0):
    """Of 16 cards. Each day has a job on each of its first few, and one card is always held."""
    fleet = Fleet(n0=4, n1=4, n2=4, n3=4)
    fleet.job("always", 0, "n0", [0], (days * DAY, readings))
    for day in range(days):
        for card in range(1, cards_on(day)):
            start = day * DAY
            fleet.job(
                f"{day}-{card}",
                start,
                f"n{card // 4}",
                [card % 4],
                (hours, readings),
                submit=start - wait,
            )
    return fleet


def assess(fleet, *flags):
    if fleet:
        fleet.store()
    (pool,) = plan("capacity", *flags)["pools"]
    return pool, pool["verdict"], [one["reason"] for one in pool["declined"]]


def test_steady_low_demand_can_shrink():
    pool, verdict, declined = assess(fleet_of(30, lambda day: 5), "--rate", 2)
    assert (verdict, declined, pool["cards_needed"]) == ("shrink", [], 6)
    assert pool["demand"] == dict(mean=5, sustained=5, peak=5) and pool["trend_per_30_days"] == 0
    assert pool["change_in_cost"]["high"] == -8 * 30 * DAY * 2
    assert pool["won_back"]["gpu_hours"] == dict(low=None, high=None)
    assert assess(None, "--from", "2026-03-22")[1:] == ("undecided", ["short_history"])


def test_the_largest_job_must_still_fit():
    fleet = fleet_of(30, lambda day: 1)
    for node in ("n1", "n2", "n3"):
        fleet.job("wide", 100, node, range(4), (0.01, None))
    pool, verdict, _ = assess(fleet)
    assert (verdict, pool["cards_needed"], pool["change_in_cards"]["low"]) == ("shrink", 12, -4)


def test_a_dip_is_no_reason_to_shrink():
    fleet = fleet_of(70, lambda day: 14 if day < 40 else 3)
    assert assess(fleet, "--from", "2026-04-12")[1:] == ("undecided", ["short_dip"])
    assert assess(None)[1:] == ("keep", ["short_dip"])


def test_a_bursty_mean_is_no_reason_to_shrink():
    assert assess(fleet_of(30, lambda day: 14, hours=4))[1:] == ("keep", ["bursty"])


def test_rare_bursts_are_no_reason_to_shrink():
    assert assess(fleet_of(30, lambda day: 16 if day == 15 else 3))[1:] == ("undecided", ["bursty"])


def test_work_that_is_bound_elsewhere_is_no_reason_to_shrink():
    fleet = fleet_of(30, lambda day: 1)
    fleet.starved_job("n1", range(4), 48)
    pool, verdict, declined = assess(fleet)
    assert verdict == "undecided" and "bound_elsewhere" in declined
    assert pool["won_back"]["gpu_hours"] == dict(low=0, high=approx(4 * 48 * 0.6))


def test_jobs_that_wait_beside_free_cards_are_bound_elsewhere():
    assert assess(fleet_of(30, lambda day: 5, wait=6))[1:] == ("undecided", ["bound_elsewhere"])


def test_a_full_fleet_that_works_needs_more():
    pool, verdict, _ = assess(fleet_of(8, lambda day: 16, BUSY, wait=12))
    assert (verdict, pool["change_in_cards"]) == ("buy", dict(low=1, high=2))
    assert pool["unmet_gpu_hours"] == 15 * 7 * 12


def test_a_full_fleet_that_idles_does_not():
    pool, verdict, _ = assess(fleet_of(8, lambda day: 16, IDLE, wait=12))
    assert verdict == "win_back" and pool["won_back"]["cards"]["low"] == approx(16)


def test_nor_does_one_whose_jobs_could_share():
    small = dict(util=20, sm_active=0.1, power_w=110, memory_used_mib=4000)
    pool, verdict, _ = assess(fleet_of(8, lambda day: 16, small, wait=12))
    assert verdict == "win_back" and pool["won_back"]["cards"]["high"] >= 16 * 6 / 7 - 1e-9


def test_growth_is_a_trend():
    pool, _, _ = assess(fleet_of(30, lambda day: 2 + day // 3))
    assert pool["trend_per_30_days"] == approx(10, rel=0.02) and pool["cards_needed"] > 16


def test_before_and_after_a_change():
    fleet = Fleet(n1=2)
    fleet.job("1", 0, "n1", [0], (2, BUSY), (6, IDLE), workload="train")
    fleet.job("2", 9, "n1", [0], (6, BUSY), (1, IDLE), submit=8, workload="train")
    fleet.job("3", 0, "n1", [1], (16, None), workload="api")
    fleet.store()
    steps = [
        (at(job + n / 4), "step_seconds", value, name)
        for name, job, value in (("1", 0, 2), ("2", 9, 2.5))
        for n in range(8)
    ]
    latencies = [(at(n / 4), "latency_seconds", 0.2 if n < 32 else 0.1, "3") for n in range(64)]
    run("import", write_table("signals.csv", "time,name,value,job", steps + latencies))

    earlier = "2026-03-02T10:00Z..2026-03-02T18:00Z"
    books = report("--compare", earlier, "--rate", 2)
    assert books == report("--from", "2026-03-02T18:00Z", "--compare", "previous", "--rate", 2)
    assert (books["before"]["idle_rate"], books["idle_rate"]) == (0.75, approx(1 / 7))
    compared = books["comparison"]
    assert compared["verdict"] == "better"
    assert compared["won_back"] == approx(dict(gpu_hours=17, cards=17 / 8, cost=34))
    measures = {
        one["measure"]: (one["before"], one["after"], one["verdict"])
        for one in compared["measures"]
    }
    assert measures["median_wait"] == (0, 3600, "worse")
    assert measures["step_time"] == (2, 2.5, "worse") and measures["latency"] == (
        0.2,
        0.1,
        "better",
    )
    assert "Worse: waits, the step time of train." in compared["summary"]
    for form in ("table", "csv", "html"):
        assert "train" in run("report", "--compare", earlier, "--format", form).stdout
    assert "has no data" in run("report", "--compare", "2026-01", status=1).stderr
    assert "not a range" in run("report", "--compare", "soon", status=2).stderr
