"""A confined token's answers rest on its tenant's records alone, and hold all of them."""

import json
import random
import time
from datetime import datetime, timezone
from pathlib import Path

import pytest
from pytest import approx
from support import groups

HOUR, DAY = 3600, 86400
TOKENS = {name: f"{name}-0123456789abcdef" for name in ("admin", "acme", "other")}
NOW = int(time.time()) // 60 * 60
HANDOVER = NOW // DAY * DAY - DAY
START = HANDOVER - DAY
RANGE = f"from={START}&to={NOW}"


def hours(count):
    return START + int(count * HOUR)


def rows(span, **readings):
    return [dict(time=at, seconds=600, **readings) for at in range(*span, 600)]


class Tenant:
    """Its names, readings and terms come from the seed."""

    def __init__(self, account, seed):
        self.rng = random.Random(seed)
        self.account = account
        self.name, self.project, self.user, self.owner = (self.word() for _ in range(4))
        self.budget, self.price = self.rng.randrange(1, 900), self.rng.randrange(1, 9)

    def word(self):
        return f"{self.account}{self.rng.randrange(10**6)}"

    def job(self, node, gpu, span, **more):
        end = dict(seen=NOW) if span[1] == NOW else dict(end=span[1], state="COMPLETED")
        names = dict(job=self.word(), project=self.account, user=self.user, workload="same")
        return dict(names, node=node, gpu=gpu, start=span[0], pool="all", **end) | more

    def samples(self, node, gpu, span, util=None):
        util = self.rng.choice([0, 20, 95]) if util is None else util
        readings = dict(
            util=util,
            sm_active=util / self.rng.choice([110, 700]),
            power_w=60 + 3 * util + self.rng.randrange(5),
            power_limit_w=400,
            memory_used_mib=self.rng.randrange(80_000),
            memory_total_mib=80_000,
            temp_c=self.rng.randrange(30, 80),
        )
        return dict(node=node, gpu=gpu, source="agent", rows=rows(span, **readings))

    def entry(self):
        return (
            f'{{ tenant = "{self.name}", project = "{self.project}", owner = "{self.owner}", '
            f"budget = {self.budget}, gpu_cap = {self.price}, expires = 2020-01-01 }}"
        )

    def rule(self, account, dates=""):
        return (
            f'{{ account = "{account}", {dates} tenant = "{self.name}", '
            f'project = "{self.project}" }}'
        )


def records_of(ours, theirs):
    """They meet on one node, on one card in turn, in the queue, and in a job that changes hands."""
    whole = (START, NOW)
    jobs, samples = [], []

    def hold(tenant, node, gpu, span, util=None, **more):
        jobs.append(tenant.job(node, gpu, span, **more))
        samples.append(tenant.samples(node, gpu, span, util))

    hold(ours, "n1", 0, whole, util=0, job="idle")
    hold(theirs, "n1", 1, whole)
    hold(ours, "n2", 0, (hours(0), hours(5)), job="before")
    hold(theirs, "n2", 0, (hours(5), hours(10)))
    hold(ours, "n2", 0, (hours(10), hours(14)), job="after")
    hold(theirs, "far", 0, (START, hours(theirs.rng.randrange(3, 40))), pool="far")
    for name, gpu, first, second in (("gained", 0, theirs, ours), ("lost", 1, ours, theirs)):
        jobs.append(ours.job("n3", gpu, whole, job=name, project=name))
        samples.append(first.samples("n3", gpu, (START, HANDOVER)))
        samples.append(second.samples("n3", gpu, (HANDOVER, NOW)))
    # Each waits for two cards of one node, while two nodes have one free.
    hold(ours, "n4", 0, (hours(0), hours(8)))
    hold(ours, "n5", 0, (hours(0), hours(11)))
    for waiter in (
        ours.job("n4", 0, (hours(8), hours(9)), job="waiter", submit=hours(1)),
        theirs.job("n4", 0, (hours(9), hours(10)), submit=hours(7)),
    ):
        jobs += [waiter, waiter | {"gpu": 1}]
    cards = [
        dict(node=f"n{n}", gpus=2, pool="all", gpu_model="A100", listed=True) for n in range(1, 6)
    ]
    cards.append(dict(node="far", gpus=2, pool="far", gpu_model="H100", listed=True))
    return dict(jobs=jobs, samples=samples, cards=cards)


def serve(start, ours, theirs, terms="", by="tenant", **records):
    folder = Path(theirs.name)
    folder.mkdir()
    day = datetime.fromtimestamp(HANDOVER, timezone.utc).date()
    rules = [
        ours.rule("ours"),
        theirs.rule("secret"),
        ours.rule("gained", f"from = {day},"),
        theirs.rule("gained"),
        theirs.rule("lost", f"from = {day},"),
        ours.rule("lost"),
    ]
    (folder / "owners.toml").write_text(
        f"rules = [{', '.join(rules)}]\nentries = [{ours.entry()}, {theirs.entry()}]"
    )
    settings = 'register = "owners.toml"\nrate = 2.003\n' + terms
    settings += f'rates = [{{ pool = "far", price = {theirs.price} }}]\n'
    for name, tenant in (("admin", None), ("acme", ours), ("other", theirs)):
        (folder / name).write_text(TOKENS[name])
        own = tenant and (
            f'users = ["{tenant.user}"]' if by == "user" else f'tenant = "{tenant.name}"'
        )
        role = f'role = "read"\n{own}' if tenant else 'role = "admin"'
        settings += f'[[tokens]]\nfile = "{name}"\n{role}\n'
    (folder / "settings.toml").write_text(settings)
    hub = start.server("--config", folder / "settings.toml", "--store", folder / "store")
    hub.token = TOKENS["admin"]
    hub.post(**records)
    assert hub.call("/api/v1/settle", method="POST")[0] == 204
    return hub


def questions(hub, jobs, cards):
    """Every route that reads, in each of its formats."""
    variants = {
        "report": [f"by={keys}" for keys in ("job,card", "day", "node", "user,pool")]
        + ["by=job&compare=previous"],
        "quadrants": ["by=job", "by=project"],
        "job": [f"id={job}" for job in jobs],
        "card": [f"node={node}&gpu={gpu}" for node, gpu in cards],
        "fleet": [f"at={at}" for at in (hours(2), hours(7), hours(30), NOW)],
        "reclaim": [f"at={at}" for at in (hours(20), NOW)],
        "digest": [f"to={NOW}"],
        "bill": ["by=job", "by=tenant&format=html", "format=focus"],
    }
    for path, methods in hub.get("openapi.json")["paths"].items():
        if "get" not in methods:
            continue
        takes = [one["$ref"].split("/")[-1] for one in methods["get"].get("parameters", ())]
        name = path.removeprefix("/api/v1/")
        for variant in variants.get(name, [""]):
            query = [variant, RANGE * ("from" in takes and name != "digest")]
            asked = f"{path}?{'&'.join(filter(None, query))}"
            yield asked
            if "format" in takes and "format" not in variant:
                yield asked + "&format=csv"


def leaves(value, path=""):
    if isinstance(value, (dict, list)):
        for name, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(part, f"{path}/{name}")
    else:
        yield path, value


def answer(hub, question):
    """Its values, or its lines, by where they stand."""
    status, text = hub.call(question, token=TOKENS["acme"])
    assert "secret" not in text, question
    body = json.loads(text) if text.startswith("{") else text.splitlines()
    return dict(leaves(body), status=status)


def differences(first, second, asked):
    found = {}
    for question in asked:
        one, other = answer(first, question), answer(second, question)
        for place in one.keys() | other.keys():
            is_clock = place == "/now" or (place == "/time" and "/cards?" in question)
            if one.get(place) != other.get(place) and not is_clock:
                found[question, place] = one.get(place), other.get(place)
    return found


def fleet_of(start, seed, other_seed):
    ours, theirs = Tenant("ours", seed), Tenant("secret", other_seed)
    return serve(start, ours, theirs, "energy = [{ price = 0.25 }]\n", **records_of(ours, theirs))


@pytest.mark.parametrize("seed", range(4))
def test_another_tenants_costs_names_and_readings_change_no_answer(start, seed):
    first, second = (fleet_of(start, seed, seed + other) for other in (100, 200))
    assert first.report(RANGE) != second.report(RANGE)
    jobs = ("idle", "before", "after", "gained", "lost", "waiter")
    cards = [("n1", 0), ("n1", 1), ("n2", 0), ("n3", 0), ("n3", 1), ("far", 0)]
    asked = list(questions(first, jobs, cards))
    assert sum(answer(first, one)["status"] == 200 for one in asked) >= 45
    assert differences(first, second, asked) == {}


@pytest.mark.both_stores
def test_each_tenant_gets_all_of_its_own(start):
    hub = fleet_of(start, 1, 2)
    books = hub.report(f"by=tenant&{RANGE}")
    bills = {one["key"]["tenant"]: one for one in hub.get(f"bill?by=tenant&{RANGE}")["statements"]}
    waited = {}
    for token, tenant in (("acme", Tenant("ours", 1)), ("other", Tenant("secret", 2))):
        own = {"token": TOKENS[token]}
        assert hub.report(RANGE, **own)["gpu_hours"] == groups(books)[tenant.name]
        assert hub.get(f"bill?{RANGE}", **own)["total"] == bills[tenant.name]["total"]
        found = hub.get(f"findings?rule=fragmentation&{RANGE}", **own)["findings"]
        waited[token] = sum(one["gpu_hours"] for one in found)
        for job, held in (("gained", NOW - HANDOVER), ("lost", DAY)):
            held = held if token == "acme" else NOW - START - held
            assert hub.get(f"job?id={job}", **own)["gpu_hours"]["allocated"] == approx(held / HOUR)
    found = hub.get(f"findings?rule=fragmentation&{RANGE}")["findings"]
    assert waited["acme"] > 0
    assert sum(waited.values()) == approx(sum(one["gpu_hours"] for one in found))


@pytest.mark.parametrize("by_process", [True, False])
def test_a_neighbour_on_the_same_card_changes_none_of_its_readings(start, by_process):
    def sharing(seed, busy):
        ours, theirs = Tenant("ours", 1), Tenant("secret", seed)
        span = (NOW - 4 * HOUR, NOW)
        jobs = [ours.job("n1", 0, span, job="mine", gpus=0.5), theirs.job("n1", 0, span, gpus=0.5)]
        parts = [
            dict(node="n1", gpu=0, source="agent", job=job["job"], project=job["project"])
            | dict(rows=rows(span, job_busy=part, job_memory_mib=100 + 9000 * part))
            for job, part in zip(jobs, (0, busy))
        ]
        samples = [theirs.samples("n1", 0, span, 100 * busy), *parts * by_process]
        return serve(start, ours, theirs, jobs=jobs, samples=samples)

    first, second = sharing(2, 0.25), sharing(3, 0.9)
    asked = list(questions(first, ["mine"], [("n1", 0)]))
    assert differences(first, second, asked) == {}
    own = first.report(token=TOKENS["acme"])["gpu_hours"]
    assert own["allocated"] == own["idle" if by_process else "unmeasured"] == 2


def test_a_part_of_a_tenant_is_not_set_against_its_whole_budget(register, machine, start):
    register(
        'rules = [{ account = "*", tenant = "acme" }]\n'
        'entries = [{ tenant = "acme", owner = "Lead", budget = 7777, gpu_cap = 555 }]'
    )
    tokens = '[[tokens]]\nrole = "admin"\nfile = "admin"\n'
    for name, scope in (("acme", 'tenant = "acme"'), ("other", 'projects = ["ml"]')):
        tokens += f'[[tokens]]\nrole = "read"\nfile = "{name}"\n{scope}\n'
    for name, token in TOKENS.items():
        Path(name).write_text(token)
    machine.configure(tokens)
    hub = start.server("--rate", 2)
    hub.token = TOKENS["admin"]
    job = dict(node="n1", start=1772445600, end=1772449200)
    hub.post(jobs=[dict(job, job=name, project=name, gpu=n) for n, name in enumerate(("ml", "cv"))])
    for route in ("owners", "digest?from=2026-03-02", "bill?by=tenant&month=2026-03"):
        assert "7777" in json.dumps(hub.get(route, token=TOKENS["acme"])), route
        part = json.dumps(hub.get(route, token=TOKENS["other"]))
        assert "7777" not in part and "555" not in part, route


@pytest.mark.parametrize("seed", range(2))
def test_a_colleagues_jobs_change_no_answer_to_a_user(start, seed):
    def fleet(other_seed):
        ours, theirs = Tenant("ours", seed), Tenant("secret", other_seed)
        records = records_of(ours, theirs)
        # Only the user tells the two apart, and no job changes its user.
        records["jobs"] = [
            job | {"project": "ours"} for job in records["jobs"] if job["node"] != "n3"
        ]
        return serve(start, ours, theirs, by="user", **records)

    first, second = fleet(seed + 100), fleet(seed + 200)
    assert first.report(RANGE) != second.report(RANGE)
    assert first.report(RANGE, token=TOKENS["acme"])["gpu_hours"]["allocated"] > 50
    cards = [("n1", 0), ("n1", 1), ("n2", 0), ("far", 0)]
    asked = list(questions(first, ("idle", "before", "after", "waiter"), cards))
    assert differences(first, second, asked) == {}
