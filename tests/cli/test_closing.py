"""A month is closed only with its records, and nothing but records corrects it."""

from pathlib import Path

import pytest
from support import report, run, shown, write_table

H100 = '{ gpu_model = "H100", price = 3 }'


def add_jobs(name, *jobs):
    """Each is its node, its first day and the day after its last, and maybe its cluster."""
    rows = [(f"{name}{at}", *job, "")[:5] + (1, "ml") for at, job in enumerate(jobs)]
    run("import", write_table(f"{name}.csv", "job,node,start,end,cluster,gpus,project", rows))


def close(*flags, status=0):
    return run("bill", "close", "2026-03", "--rate", 2, *flags, status=status)


@pytest.mark.parametrize(
    "jobs, missing",
    [
        ([("n1", "2026-03-23", "2026-04-02")], "2026-03-01 to 2026-03-22"),
        ([("n1", "2026-02-20", "2026-03-08")], "2026-03-08 to 2026-03-31"),
        (
            [("n1", "2026-03-01", "2026-03-10"), ("n1", "2026-03-17", "2026-04-01")],
            "2026-03-10 to 2026-03-16",
        ),
        (
            [
                ("n1", "2026-03-01", "2026-04-01", "east"),
                ("n2", "2026-02-01", "2026-03-01", "west"),
            ],
            "2026-03-01 to 2026-03-31 on west",
        ),
    ],
)
def test_a_month_that_lacks_records_is_closed_only_by_force(jobs, missing):
    add_jobs("some", *jobs)
    total = shown("bill", "--month", "2026-03", "--rate", 2)["total"]
    refusal = close(status=1)
    assert all(part in refusal.stderr for part in (missing, total, "--force"))
    assert "ml" in refusal.stdout
    preview = shown("bill", "close", "2026-03", "--rate", 2, "--dry-run")
    assert (preview["missing_records"], preview["total"]) == ([missing], total)
    assert not shown("bill", "--month", "2026-03", "--rate", 2)["closed"]
    assert missing in close("--force").stderr and shown("bill", "--month", "2026-03")["closed"]


def test_a_month_of_telemetry_does_not_stand_in_for_its_jobs():
    add_jobs("week", ("n1", "2026-03-01", "2026-03-08"))
    rows = [(f"2026-03-{day:02}T12:00:00Z", 3600, "n1", 0, 50) for day in range(1, 32)]
    run("import", write_table("samples.csv", "time,seconds,node,gpu,util", rows))
    assert "2026-03-08 to 2026-03-31" in close(status=1).stderr


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo", "America/Los_Angeles"])
def test_a_quiet_weekend_is_no_lack_of_records(zone):
    add_jobs("all", ("n1", "2026-03-01", "2026-03-07"), ("n1", "2026-03-09", "2026-04-01"))
    close("--tz", zone)


def test_the_api_previews_and_refuses_alike(start):
    add_jobs("week", ("n1", "2026-03-23", "2026-04-02"))
    hub = start.server("--rate", 2)
    preview = hub.get("bill/close?month=2026-03")
    assert (preview["missing_records"], preview["closed"]) == (["2026-03-01 to 2026-03-22"], False)
    status, text = hub.call("/api/v1/bill/close?month=2026-03", method="POST")
    assert status == 400 and "2026-03-22" in text and preview["total"] in text
    closed = hub.get("bill/close?month=2026-03&force=true", method="POST")
    assert closed["closed"] and closed["warnings"] == preview["warnings"] != []


def corrections(month, *rates):
    Path("rates.toml").write_text(f"rates = [{', '.join(rates)}]")
    bill = shown("bill", "--month", month, "--config", "rates.toml")
    lines = [line for one in (*bill["statements"], bill["apart"]) for line in one["lines"]]
    return [(line["kind"], line["amount"]) for line in lines if line["corrects"]]


def test_a_later_rate_corrects_nothing():
    cards = [("h1", 1, "H100", "2026-03-01"), ("a1", 2, "A100", "2026-03-01")]
    run("import", write_table("cards.csv", "node,gpus,gpu_model,from", cards))
    add_jobs("all", ("h1", "2026-03-01", "2026-06-01"))
    corrections("2026-03", H100)
    run("bill", "close", "2026-03", "--config", "rates.toml")
    assert corrections("2026-04", H100, '{ gpu_model = "A100", price = 2 }') == []

    # A late job on such a card must have some price, and keeps the one that it was billed at.
    add_jobs("late", ("a1", "2026-03-05", "2026-03-06"))
    assert corrections("2026-04", H100, "{ price = 2 }") == [("allocated", "48.00")]
    run("bill", "close", "2026-04", "--config", "rates.toml")
    assert corrections("2026-05", H100, "{ price = 5 }") == []


@pytest.mark.parametrize("setting, cost, later", [("", 48, 0), ('tz = "UTC"', 41 + 70, 7)])
def test_a_zone_gives_one_price_and_one_owner_by_flag_and_by_parameter(start, setting, cost, later):
    Path("owners.toml").write_text(
        'rules = [{ account = "ml", from = 2026-04-01, project = "new" }]'
    )
    Path("rates.toml").write_text(
        f'{setting}\nregister = "owners.toml"\n'
        "rates = [{ price = 1 }, { from = 2026-04-01, price = 10 }]"
    )
    add_jobs("across", ("n1", "2026-03-30T07:00:00Z", "2026-04-03"))
    flags = ("--config", "rates.toml")
    by_flag = report("--month", "2026-03", "--tz", "America/Los_Angeles", *flags)
    by_parameter = start.server(*flags).report("from=2026-03&to=2026-04&tz=America/Los_Angeles")
    assert by_flag["cost"] == by_parameter["cost"] == cost
    assert by_flag["groups"] == by_parameter["groups"]
    hours = {one["key"]["project"]: one["gpu_hours"]["allocated"] for one in by_flag["groups"]}
    assert hours.get("new", 0) == later


def test_a_month_closes_only_in_the_zone_of_the_settings():
    Path("site.toml").write_text('tz = "Europe/Berlin"\nrate = 1')
    add_jobs("across", ("n1", "2026-02-20", "2026-04-03"))
    close = ("bill", "close", "2026-03", "--config", "site.toml")
    assert "Europe/Berlin" in run(*close, "--tz", "Asia/Tokyo", status=1).stderr
    assert "can be closed" in run(*close, "--dry-run").stderr
    assert shown(*close)["total"] == "743.00"
