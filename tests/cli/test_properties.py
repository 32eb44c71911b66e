"""What must hold for any input, on seeded fleets with every kind of mess in them."""

import random
from pathlib import Path

import pytest
from support import TEN, figures, groups, report, run, write_table

SEEDS = range(25)
START = TEN + 11 * 3600  # So that the six hours of each fleet cross midnight.
END = START + 6 * 3600
FINE = ("--by", "job,card,match,hour")
HEADERS = {
    "jobs": "job,start,end,seen,node,gpu,gpus,mig_profile,project",
    "cards": "node,gpus,from,to",
    "outages": "node,gpu,from,to,state",
    "samples": "time,node,gpu,instance,mig_profile,job,source,util,graphics_active,sm_active,"
    "memory_used_mib,power_w",
}
KEYS = (
    "cluster tenant project user job state workload class match gpu_model node card pool "
    "hour day month"
).split()


def span(rng):
    return sorted(rng.sample(range(START, END), 2))


def messy_jobs(rng):
    for job in range(rng.randrange(1, 14)):
        start, end = span(rng)
        where = rng.choice(
            [
                (f"n{rng.randrange(3)}", rng.randrange(4), "", ""),
                (f"n{rng.randrange(3)}", rng.randrange(4), 0.3, ""),
                (f"n{rng.randrange(3)}", "", rng.choice([1, 1, 2, 0.25]), ""),
                (f"n{rng.randrange(3)}", "", 1, ""),
                ("n[0-2]", "", rng.randrange(3, 9), ""),
                ("", "", rng.choice([0.5, 3, 20]), ""),
                ("n2", "", 1, "3g.40gb"),
            ]
        )
        project = rng.choice("abc")
        if rng.random() < 0.4:
            yield job, start, "", rng.randrange(start, end + 1), *where, project
        if rng.random() < 0.9:
            yield job, start, end, "", *where, project


def messy_samples(rng):
    for node in range(4):
        for gpu in range(rng.randrange(5)):
            mig = (rng.randrange(2), "3g.40gb") if node == 2 and gpu == 0 else ("", "")
            for source in rng.sample(["a", "b", "agent"], rng.choice([1, 1, 2])):
                time, end = span(rng)
                step, level, label = rng.choice([60, 300, 1000]), 0, ""
                while time < end:
                    if rng.random() < 0.1:
                        level = rng.choice([0, 0, 35, 100])
                        label = rng.choice(["", "", rng.randrange(20)]) if node < 2 else ""
                    util = rng.choices([level, "", 900], [20, 1, 1])[0]
                    yield (
                        time,
                        f"n{node}",
                        gpu,
                        *mig,
                        label,
                        source,
                        util,
                        level / 100,
                        rng.choice(["", "~", level / 130]),
                        90 * level,
                        60.5 + 3 * level,
                    )
                    time += step * rng.choices([1, 7], [30, 1])[0]


def messy_fleet(seed):
    rng = random.Random(seed)
    return {
        "jobs": [("first", START, START + 60, "", "n0", 0, "", "", "a"), *messy_jobs(rng)],
        "cards": [
            (f"n{node}", rng.randrange(1, 6), *rng.choice([("", ""), span(rng)]))
            for node in range(3)
            if rng.random() < 0.6
        ],
        "outages": [
            (
                f"n{rng.randrange(4)}",
                rng.choice(["", 0]),
                *span(rng),
                rng.choice(["faulty", "drained"]),
            )
            for _ in range(rng.randrange(4))
        ],
        "samples": list(messy_samples(rng)),
    }


def write(fleet, folder):
    Path(folder).mkdir()
    return [
        write_table(f"{folder}/{name}.csv", HEADERS[name], rows) for name, rows in fleet.items()
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_groups_sum_to_the_whole_under_every_key(seed):
    run("import", *write(messy_fleet(seed), "fleet"))
    whole = report()["gpu_hours"]
    assert whole["allocated"] > 0
    for key in KEYS:
        books = report("--by", key, "--tz", "Asia/Kathmandu")
        assert books["gpu_hours"] == pytest.approx(whole, rel=1e-12), key
        of_holder = KEYS.index(key) in range(1, 9)
        for leaf in ("allocated", "idle", "used") + (
            () if of_holder else ("installed", "unavailable")
        ):
            assert sum(hours[leaf] for hours in groups(books).values()) == pytest.approx(
                whole[leaf]
            )


@pytest.mark.parametrize("seed", SEEDS)
def test_two_ranges_sum_to_their_union(seed):
    run("import", *write(messy_fleet(seed), "fleet"))
    rng = random.Random(seed)
    first, last = START - 86400 - rng.randrange(900), END + 86400 + rng.randrange(900)
    on_quarter = START + 900 * rng.randrange(24)
    anywhere = rng.randrange(START, END)

    def hours(start, end):
        return report("--from", start, "--to", end)["gpu_hours"]

    whole = hours(first, last)
    # Activity is shared out within a quarter-hour, so only time is exact across a cut inside one.
    for cut, leaves in ((on_quarter, whole), (anywhere, ("allocated", "unavailable"))):
        before, after = hours(first, cut), hours(cut, last)
        for leaf in leaves:
            assert before[leaf] + after[leaf] == pytest.approx(whole[leaf], abs=1e-9), leaf


@pytest.mark.parametrize("seed", SEEDS)
def test_shuffled_split_and_repeated_input_gives_the_same_books(seed):
    fleet = messy_fleet(seed)
    clean = report(*write(fleet, "clean"), *FINE)
    rng = random.Random(seed)
    files = []
    for name, rows in fleet.items():
        rows = rows + rng.sample(rows, len(rows) // 3)
        rng.shuffle(rows)
        files += [
            write_table(f"{name}{part}.csv", HEADERS[name], rows[part::3]) for part in range(3)
        ]
    rng.shuffle(files)
    for file in files + files[:2]:
        run("import", file)
    assert figures(report(*FINE)) == figures(clean)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_replica_of_a_collector_changes_nothing(seed):
    fleet = messy_fleet(seed)
    clean = report(*write(fleet, "clean"), *FINE)
    fleet["samples"] += [
        (*row[:6], f"{row[6]}-2", *row[7:]) for row in fleet["samples"] if row[6] != "agent"
    ]
    assert figures(report(*write(fleet, "replicated"), *FINE)) == figures(clean)


@pytest.mark.parametrize("seed", SEEDS)
def test_export_imports_back_to_the_same_books(seed):
    run("import", *write(messy_fleet(seed), "fleet"))
    run("export", "out")
    assert figures(report("out", *FINE)) == figures(report(*FINE))


@pytest.mark.parametrize("seed", SEEDS)
def test_replace_leaves_no_trace_of_the_earlier_import(seed):
    files = write(messy_fleet(seed + 100), "fleet")
    run("import", *files)
    for name, rows in messy_fleet(seed).items():
        write_table(f"fleet/{name}.csv", HEADERS[name], rows)
    run("import", *files, "--replace")
    assert figures(report(*FINE)) == figures(report(*files, *FINE))
