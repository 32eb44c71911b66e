"""Rates, statements, and closing a month."""

import csv
import json
import random
import sqlite3
from decimal import Decimal
from pathlib import Path
from fractions import Fraction

import pytest
from fleets import BUSY, IDLE, Fleet, at, plan
from pytest import approx
from support import findings, report, run, shown, write_table

RATES = """
[billing]
currency = "EUR"
[[rates]]
gpu_model = "A100"
price = 2
[[rates]]
gpu_model = "A100"
from = 2026-03-03
price = 3
[[rates]]
gpu_model = "A100"
pool = "spot"
price = 0.5
[[rates]]
gpu_model = "H100"
price = 10
"""
APRIL = 30 * 24


def bill(*arguments):
    """In every bill of these tests, the lines sum to the statements, and those to the total."""
    made = shown("bill", *arguments)
    assert sum(Decimal(one["total"]) for one in made["statements"]) == Decimal(made["total"])
    for one in filter(None, [*made["statements"], made["apart"]]):
        assert sum(Decimal(line["amount"]) for line in one["lines"]) == Decimal(one["total"])
    return made


def totals(*arguments):
    return {",".join(one["key"].values()): one["total"] for one in bill(*arguments)["statements"]}


def add_jobs(name, *jobs):
    rows = [(job, at(start), at(end), *rest) for job, start, end, *rest in jobs]
    run("import", write_table(name, "job,start,end,node,gpus,project,user", rows), "--replace")


@pytest.fixture
def fleet(machine):
    machine.configure(RATES)
    cards = [("a1", 2, "NVIDIA A100-SXM4-80GB", "main"), ("a2", 1, "A100", "spot")]
    cards.append(("h1", 1, "NVIDIA H100 80GB HBM3", "main"))
    run("import", write_table("cards.csv", "node,gpus,gpu_model,pool", cards))
    fleet = Fleet()
    fleet.job("train", 0, "a1", [0], (10, BUSY), (10, IDLE), project="vision", state="COMPLETED")
    fleet.job("cheap", 0, "a2", [0], (20, IDLE), project="nlp", state="FAILED")
    fleet.job("dear", 0, "h1", [0], (3, IDLE), project="nlp", state="COMPLETED")
    fleet.store()


@pytest.mark.both_stores
def test_allocated_hours_are_billed_at_their_dated_rates(fleet):
    made = bill("--month", "2026-03")
    vision, nlp = made["statements"]
    assert (made["total"], made["currency"], made["closed"]) == ("86.00", "EUR", False)
    assert [(line["quantity"], line["price"]) for line in vision["lines"]] == [
        (14, "2.00"),
        (6, "3.00"),
    ]
    assert vision["gpu_hours"] == dict(allocated=20, used=10, idle=10, unmeasured=0)
    assert (nlp["total"], made["apart"]["total"]) == ("40.00", "216.00")
    assert totals("--by", "pool") == {"main": "76.00", "spot": "10.00"}
    assert totals("--by", "job") == {"train": "46.00", "dear": "30.00", "cheap": "10.00"}
    assert totals("--to", at(1)) == {"nlp": "10.50", "vision": "2.00"}
    assert bill("--where", "project=nlp")["apart"] is None


def test_the_other_commands_cost_what_the_bill_does(fleet):
    books = report("--by", "project")
    assert (books["cost"], books["idle_cost"], books["cost_per_finished_job"]) == (86, 66, 43)
    assert {g["key"]["project"]: g["cost_per_finished_job"] for g in books["groups"]} == {
        "vision": 46,
        "nlp": 40,
    }
    found = findings("--severity", "waste")
    assert [(one["job"], one["cost"]) for one in found] == [
        ("dear", 30),
        ("train", approx(26)),
        ("cheap", 10),
    ]
    jobs = shown("quadrants", "--by", "job")["jobs"]
    assert {one["job"]: one["cost"] for one in jobs} == {"train": 46, "cheap": 10, "dear": 30}
    for pool in plan("capacity")["pools"]:
        won = pool["won_back"]
        price = 10 if "H100" in pool["gpu_model"] else 0.5 if pool["pool"] == "spot" else 2.3
        assert won["cost"]["high"] == approx(price * won["gpu_hours"]["high"])
    assert plan("replay")["scenarios"][0]["cost_per_finished_job"] == approx(86 / 3)


def test_time_with_no_rate_is_never_free(fleet):
    add_jobs("odd.csv", ("odd", 0, 1, "x1", 1, "nlp", ""))
    assert 'gpu_model "unknown"' in run("bill", status=1).stderr
    run("bill", "close", "2026-03", status=1)
    books = report()
    assert books["cost"] is None and any("no rate covers 1.00" in w for w in books["warnings"])
    assert totals("--rate", 7)["nlp"] == "47.00"
    assert "no rates" in run("bill", "--config", "/dev/null", status=1).stderr


def test_unallocated_cost_and_energy_can_be_billed(fleet, machine):
    energy = "[[energy]]\nprice = 0.25\ncarbon_kg = 0.4\n"
    machine.configure(RATES.replace("[billing]", '[billing]\nunallocated = "spread"') + energy)
    made = bill()
    vision = made["statements"][0]
    assert (vision["energy_kwh"], vision["carbon_kg"]) == (approx(4.4), approx(1.76))
    amounts = {line["kind"]: line["amount"] for line in vision["lines"]}
    assert amounts["energy"] == "1.10" and amounts["share_of_unallocated"] in ("115.53", "115.54")
    assert (made["total"], made["apart"]["total"]) == ("303.45", "0.00")


@pytest.mark.parametrize(
    "currency, amounts",
    [
        ("USD", ["33.34", "33.33", "33.33"]),
        ("JPY", ["34", "33", "33"]),
        ("KWD", ["33.334", "33.333", "33.333"]),
    ],
)
def test_shares_of_a_card_sum_to_the_smallest_unit(machine, currency, amounts):
    machine.configure(f'[billing]\ncurrency = "{currency}"')
    add_jobs("jobs.csv", *[(name, 0, 1, "n1", 1 / 3, name, "") for name in "abc"])
    assert list(totals("--rate", 100).values()) == amounts


@pytest.mark.both_stores
def test_a_charge_traces_to_jobs_cards_intervals_and_rate(fleet):
    def trace():
        items = shown("bill", "trace", "--month", "2026-03", "--where", "project=vision")["items"]
        return [(i["job"], i["card"], i["intervals"], i["price"], i["amount"]) for i in items]

    expected = [
        ("train", "a1:0", ["2026-03-02T10:00:00Z/2026-03-03T00:00:00Z"], "2.00", "28.00"),
        ("train", "a1:0", ["2026-03-03T00:00:00Z/2026-03-03T06:00:00Z"], "3.00", "18.00"),
    ]
    assert trace() == expected
    run("bill", "close", "2026-03", "--force")
    add_jobs("late.csv", ("late", 1, 2, "a1", 1, "vision", ""))
    assert trace() == expected
    (item,) = shown("bill", "trace", "--month", "2026-04")["items"]
    assert (item["job"], item["corrects"], item["amount"]) == ("late", "2026-03", "2.00")


@pytest.mark.both_stores
def test_only_records_correct_a_closed_month(machine, register):
    add_jobs(
        "jobs.csv", ("1", 0, 10, "n1", 1, "cv", ""), ("2", APRIL, APRIL + 1, "n1", 1, "cv", "")
    )
    register('[[rules]]\naccount = "cv"\nproject = "vision"')
    run("bill", "close", "2026-03", "--force", "--rate", 2)
    register('[[rules]]\naccount = "cv"\nproject = "eyes"')
    assert totals("--rate", 5, "--by", "month,project") == {
        "2026-03,vision": "20.00",
        "2026-04,eyes": "5.00",
    }

    add_jobs("jobs.csv", ("1", 0, 7, "n1", 1, "cv", ""), ("2", APRIL, APRIL + 1, "n1", 1, "cv", ""))
    assert totals("--rate", 5, "--month", "2026-04") == {"eyes": "5.00", "vision": "-6.00"}
    assert "-6.00" in run("bill", "--rate", 5, "--format", "csv").stdout.replace("'-", "").split(
        ","
    )
    run("bill", "close", "2026-04", "--force", "--rate", 5)
    assert totals("--rate", 5, "--month", "2026-05") == {}


@pytest.mark.both_stores
def test_months_close_once_in_order_and_for_good(fleet):
    assert "no records" in run("bill", "close", "2026-01", status=1).stderr
    assert "has not ended" in run("bill", "close", "2099-01", status=1).stderr
    run("bill", "close", "March", status=2)
    assert shown("bill", "close", "2026-03", "--force")["closed"]
    assert "was closed at" in run("bill", "close", "2026-03", "--force", status=1).stderr
    assert "the next is 2026-04" in run("bill", "close", "2026-05", "--force", status=1).stderr
    if not Path(".store").exists():
        return
    bills = sqlite3.connect(".store/bills.db")
    for change in (
        "UPDATE charges SET cents = 0",
        "DELETE FROM charges",
        "DELETE FROM months",
        "INSERT INTO charges SELECT * FROM charges",
    ):
        with pytest.raises(sqlite3.IntegrityError):
            bills.execute(change)


def test_settings_that_lack_the_currency_or_the_register_close_no_month(fleet, machine):
    Path("owners.toml").write_text('[[rules]]\naccount = "vision"\ntenant = "lab"')
    run("bill", "close", "2026-03", "--force", "--register", "owners.toml")
    assert "under a register" in run("bill", "close", "2026-04", "--force", status=1).stderr
    april = ("bill", "close", "2026-04", "--force", "--register", "owners.toml", "--rate", 1)
    machine.configure()
    assert "closed in EUR" in run(*april, status=1).stderr
    machine.configure(RATES.replace("EUR", "CHF"))
    assert shown(*april)["currency"] == "CHF"
    assert "2026-03 is in EUR, and 2026-04 in CHF" in run("bill", status=1).stderr
    assert report("--month", "2026-03")["to"] == "2026-04-01T00:00:00Z"


def test_the_month_before_the_first_can_be_closed_too():
    add_jobs("jobs.csv", ("1", 0, APRIL + 1, "n1", 1, "cv", ""))
    assert (
        "2026-03 has records too" in run("bill", "close", "2026-04", "--force", "--rate", 1).stderr
    )
    assert shown("bill", "close", "2026-03", "--force", "--rate", 1)["total"] == "710.00"
    assert "not what was billed" in run("bill", "--from", "2026-03", "--to", "2026-03-31").stdout


def test_a_misspelt_rate_or_filter_is_pointed_out(fleet, machine):
    assert bill()["warnings"] == []
    machine.configure(RATES.replace("H100", "H10O"))
    assert '"H10O" matches no GPU' in bill("--rate", 1)["warnings"][0]
    assert "nothing matches" in bill("--rate", 1, "--where", "project=visoin")["warnings"][-1]


def test_a_budget_is_set_against_the_bill(fleet, machine, register):
    machine.configure(RATES + "[[energy]]\nprice = 0.25")
    register('[[entries]]\nproject = "vision"\nowner = "Lead"\nbudget = 47')
    run("bill", "close", "2026-03", "--force")
    machine.configure(RATES.replace("price = 2", "price = 20"))
    statement = bill()["statements"][0]
    assert (statement["total"], statement["over_budget"]) == ("47.10", True)
    (entry,) = shown("owners", "--month", "2026-03", "--where", "project=vision")["entries"]
    assert (entry["billed"], entry["budget_used"]) == approx((47.1, 47.1 / 47))
    assert shown("digest", "--from", "2026-03-02")["digests"][0]["entries"][0]["billed"] == approx(
        47.1
    )


def test_an_entry_that_a_closed_month_did_not_know_is_not_billed_zero(fleet, register):
    run("bill", "close", "2026-03", "--force")
    register(
        '[[rules]]\naccount = "vision"\nproject = "eyes"\n'
        '[[entries]]\nproject = "eyes"\nowner = "Lead"\nbudget = 47'
    )
    (entry,) = shown("owners", "--month", "2026-03", "--where", "project=eyes")["entries"]
    assert (entry["gpu_hours"]["allocated"], entry["billed"]) == (20, None)


def test_focus_has_the_mandatory_columns(fleet):
    run("bill", "close", "2026-03", "--force")
    add_jobs("late.csv", ("late", 1, 2, "a1", 1, "=cmd()", ""))
    rows = list(csv.DictReader(run("bill", "--format", "focus").stdout.splitlines()))
    mandatory = """BilledCost BillingAccountId BillingAccountName BillingCurrency BillingPeriodEnd
    BillingPeriodStart ChargeCategory ChargeDescription ChargePeriodEnd ChargePeriodStart
    ContractedCost EffectiveCost InvoiceIssuerName ListCost PricingQuantity PricingUnit ProviderName
    PublisherName ServiceCategory ServiceName""".split()
    for row in rows:
        assert all(row[name] for name in mandatory)
        assert float(row["ListCost"]) == approx(
            float(row["ListUnitPrice"]) * float(row["PricingQuantity"])
        )
    assert sum(Decimal(row["BilledCost"]) for row in rows) == Decimal("88.00")
    (late,) = (row for row in rows if row["ChargeClass"] == "Correction")
    assert (late["BillingPeriodStart"][:7], late["ChargePeriodStart"][:7]) == ("2026-04", "2026-03")
    assert late["SubAccountId"] == "'=cmd()" and json.loads(late["Tags"]) == {"project": "=cmd()"}


@pytest.mark.parametrize(
    "text, words",
    [
        ('[[rates]]\ngpu_model = "A100"', "no price"),
        ("[[rates]]\nprice = -1", "a number from 0"),
        ("[[rates]]\nprice = 0.1234567", "six decimals"),
        ("[[rates]]\nprice = 1\n[[rates]]\nprice = 2", "same GPUs"),
        ('[billing]\ncurrency = "euro"', "three letters"),
        ("[[energy]]\ncarbon_kg = 350", "not grams"),
    ],
)
def test_a_wrong_rate_is_refused(machine, text, words):
    machine.configure(text)
    said = run("bill", status=1).stderr
    assert "settings.toml:" in said and words in said


@pytest.mark.parametrize("seed", range(6))
def test_statements_sum_to_the_cost_and_a_closed_month_never_changes(machine, register, seed):
    dice = random.Random(seed)
    price = Decimal(dice.randrange(1, 10**7)) / 10**6
    zone = ("--tz", dice.choice(["UTC", "Europe/Berlin", "Asia/Kolkata"]))
    spreads = seed % 3 == 2
    machine.configure(f'[billing]\nunallocated = "{"spread" if spreads else "apart"}"')
    run("import", write_table("cards.csv", "node,gpus", [("n1", 64)]))
    files, frozen = {}, {}
    every_view = [("bill", "--by", by) for by in ("project", "tenant,user", "job")] + [
        ("bill", "trace")
    ]

    def jobs_of(name):
        starts = [dice.randrange(90 * 86400) / 3600 for _ in range(dice.randrange(5, 25))]
        return [
            (
                f"{name}-{n}",
                start,
                start + dice.randrange(1, 9 * 86400) / 3600,
                "n1",
                dice.choice([1, 2, 0.5, 0.25, 0.125]),
                dice.choice("abcde"),
                dice.choice("xyz"),
            )
            for n, start in enumerate(starts)
        ]

    for month in ("2026-03", "2026-04", "2026-05", None):
        name = dice.choice(["one.csv", "two.csv"])
        files[name] = jobs_of(name)
        add_jobs(name, *files[name])
        register(f'[[rules]]\naccount = "{dice.choice("abc")}"\ntenant = "t{month}"')

        hours = sum(
            Fraction(at(end) - at(start), 3600) * Fraction(gpus)
            for jobs in files.values()
            for _, start, end, _, gpus, *_ in jobs
        )
        exact = hours * Fraction(price)
        sums = {
            bill("--rate", price, "--by", by, *zone)["total"] for by in ("project", "user", "card")
        }
        assert sums == {shown("bill", "trace", "--rate", price, *zone)["total"]}
        if not spreads:
            # Each month rounds once, and once more for each month that it corrects.
            assert abs(Fraction(sums.pop()) - exact) <= Fraction(1, 200) * (4 + len(frozen) * 3)

        for closed, views in frozen.items():
            asked = ("--month", closed, "--rate", dice.randrange(9), "--format", "csv")
            assert [run(*view, *asked).stdout for view in every_view] == views
        if month:
            before = bill("--month", month, "--rate", price, *zone)["statements"]
            assert (
                shown("bill", "close", month, "--force", "--rate", price, *zone)["statements"]
                == before
            )
            frozen[month] = [
                run(*view, "--month", month, "--format", "csv").stdout for view in every_view
            ]


@pytest.mark.parametrize("seed", range(4))
def test_a_months_total_is_its_exact_cost_rounded(seed):
    dice = random.Random(seed)
    price = Decimal(dice.randrange(1, 10**7)) / 10**6
    jobs = [
        (
            str(n),
            0,
            dice.randrange(1, 86400) / 3600,
            f"n{n}",
            1,
            dice.choice("abcdefg"),
            dice.choice("xyz"),
        )
        for n in range(60)
    ]
    add_jobs("jobs.csv", *jobs)

    def cents(some):
        return sum(Fraction(at(job[2]) - at(0), 36) * Fraction(price) for job in some)

    made = bill("--rate", price)
    assert 100 * Fraction(made["total"]) == int(cents(jobs) + Fraction(1, 2))
    for one in made["statements"]:
        own = cents(job for job in jobs if job[5] == one["key"]["project"])
        assert abs(100 * Fraction(one["total"]) - own) < 1
