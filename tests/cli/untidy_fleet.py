"""A seeded fleet with a node for each way in which a record bears on times far from its own."""

import random
from collections import defaultdict

from support import write_table

HOUR, DAY = 3600, 86_400
CARDS = 3
HEADERS = {
    "jobs": "job,submit,start,end,seen,node,gpu,gpus,unit,project,gpu_model,reason,snapshot",
    "samples": "time,node,gpu,util,memory_used_mib,xid,job,pid,user",
    "cards": "node,gpu,gpus,from,to,seen,replicas",
    "outages": "node,from,to,state,seen",
}


class UntidyFleet:
    """The same seed gives the same fleet wherever it starts."""

    def __init__(self, seed, start, days, infers):
        self.random = random.Random(seed)
        self.start, self.end = start, start + days * DAY
        self.rows = []  # Each is a time by which it is known, a table and its cells.
        self.count = 0
        for node in ("indexed", "labelled", "open", "unlisted", "process", "desk"):
            self.sample(node, [self.work(node, gpu) for gpu in range(CARDS)])
        if infers:
            self.sample("counted", [self.work("counted", gpu) for gpu in range(CARDS)])
        for node in ("unseen", "retiring", "sliced"):
            for gpu in range(CARDS):
                self.work(node, gpu)
        self.add_inventory()
        for _ in range(8):
            self.add_waiting()

    def time(self):
        return self.random.randrange(self.start, self.end, 60)

    def add(self, known, table, **cells):
        self.rows.append((known, table, {name.rstrip("_"): cell for name, cell in cells.items()}))

    def spells(self):
        """Many begin or end within minutes of midnight."""
        lengths = [60, 5 * HOUR, 20 * HOUR, 3 * DAY, 3 * DAY, (self.end - self.start) // 2]
        end = self.start
        while True:
            start = self.near_midnight(end + self.random.choice([0, 30, HOUR, DAY]), end)
            end = self.near_midnight(start + self.random.choice(lengths), start + 1)
            if end >= self.end:
                return
            yield start, end

    def near_midnight(self, time, earliest):
        moved = (time + DAY // 2) // DAY * DAY + self.random.choice([-45, 0, 0, 20, 2 * HOUR])
        return max(moved if self.random.random() < 0.4 else time, earliest)

    def work(self, node, gpu):
        """Returns the card's spells, each with the cells that its samples have."""
        spells = []
        for start, end in self.spells():
            self.count += 1
            job = f"again-{node}{gpu}" if self.random.random() < 0.2 else f"j{self.count}"
            cells = {"util": self.random.choice([0, 90, 90]), "memory_used_mib": 9000}
            if node in ("labelled", "open", "unlisted"):
                cells["job"] = job
            if node == "process":
                cells |= {"pid": self.count, "user": "ada"}
            if node not in ("unlisted", "process", "desk"):
                self.add_job(job, node, gpu, start, end)
            spells.append((start, end, cells))
        return spells

    def add_job(self, job, node, gpu, start, end):
        submit = max(start - self.random.choice([0, HOUR, 2 * DAY]), self.start)
        cells = {"job": job, "submit": submit, "project": f"p{self.count % 3}", "gpus": 1}
        if self.random.random() < 0.3:
            seen = (submit + start) // 2
            self.add(seen, "jobs", **cells, seen=seen, reason="QOSGrpGRES")
        cells |= {"start": start, "node": node, "gpu": gpu if node == "indexed" else ""}
        cells |= {"unit": "device"} if node == "sliced" else {}
        cells |= {"gpu_model": "a100"} if node == "unseen" else {}
        seen = self.random.randrange(start, end)
        self.add(seen, "jobs", **cells, seen=seen, snapshot="true")
        if node != "open":
            self.add(end, "jobs", **cells, end=end)

    def add_waiting(self):
        self.count += 1
        submit, *sights = sorted(self.time() for _ in range(4))
        for seen in sights:
            self.add(seen, "jobs", job=f"w{self.count}", submit=submit, seen=seen, gpus=2)

    def sample(self, node, cards):
        silence, error = self.time(), self.time()
        for time in range(self.start, self.end, HOUR):
            if silence <= time < silence + 2 * DAY:
                continue
            for gpu, spells in enumerate(cards):
                now = (cells for start, end, cells in spells if start <= time < end)
                cells = next(now, {"util": 0, "memory_used_mib": 0})
                xid = 79 if gpu == 0 and time >= error else 0
                self.add(time, "samples", time=time, node=node, gpu=gpu, xid=xid, **cells)

    def add_inventory(self):
        retired, changed, drained, reserved = (self.time() for _ in range(4))
        for gpu in range(CARDS):
            self.add(self.start, "cards", node="retiring", gpu=gpu, from_=self.start + DAY)
        self.add(retired, "cards", node="retiring", gpu=1, to=retired)
        for seen in range(self.start, self.end, 3 * DAY):
            replicas = 2 if seen < changed else 4
            self.add(seen, "cards", node="sliced", gpus=CARDS, seen=seen, replicas=replicas)
        self.add(drained, "outages", node="indexed", from_=drained, seen=drained, state="drained")
        span = {"from_": reserved, "to": reserved + DAY}
        self.add(reserved, "outages", node="labelled", **span, state="reserved")

    def write(self, name, since=0, until=float("inf")):
        """Returns the files of what became known in that time."""
        tables = defaultdict(list)
        for known, table, cells in self.rows:
            if since <= known < until:
                tables[table].append([cells.get(key, "") for key in HEADERS[table].split(",")])
        return [
            write_table(f"{name}-{table}.csv", HEADERS[table], rows)
            for table, rows in tables.items()
        ]
