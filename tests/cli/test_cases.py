"""Runs the files under tests/cases.

A case starts with a comment that says what it shows. Each `-- NAME --` section is an input file,
but for these:

`-- report ARGS --`   Runs a report. Each line is `FIGURE VALUE`, `GROUP: FIGURE VALUE`,
                      `warns TEXT` or `never warns TEXT`. A value may be a sum, such as 2/60.
                      A cause is a figure too, such as `idle.hoarding`.
`-- findings ARGS --` Each line is `only RULE,RULE` or `only nothing`, `no RULE` or `no SEVERITY`,
                      `RULE: FIELD VALUE`, or `RULE says TEXT`. The last two need one such finding.
`-- job ARGS --`      Each line is `FIELD VALUE`, or `shows TEXT` for a part of its screen.
`-- refuses ARGS --`  Runs a report that must exit 1. Each line is a part of its message.

In a file, a line that starts with `@10:00..11:00/60 ` stands for one line every 60 seconds of
that span on 2026-03-02, with {t} for its time and {ms} for that in epoch milliseconds.
"""

import json
import re
import shlex
from fractions import Fraction
from pathlib import Path

import pytest
from support import ROOT, TEN, findings, job, report, run

CASES = ROOT / "tests" / "cases"
MIDNIGHT = TEN - 10 * 3600


def seconds(clock):
    return sum(int(part) * unit for part, unit in zip(clock.split(":"), (3600, 60, 1)))


def expand(line):
    repeat = re.match(r"@([\d:]+)\.\.([\d:]+)/(\d+) (.*)", line)
    if not repeat:
        return [line]
    start, end, step, text = repeat.groups()
    return [
        text.replace("{t}", f"2026-03-02T{t // 3600:02}:{t // 60 % 60:02}:{t % 60:02}Z").replace(
            "{ms}", str((MIDNIGHT + t) * 1000)
        )
        for t in range(seconds(start), seconds(end), int(step))
    ]


def number(text):
    return float(
        sum(
            Fraction(term.partition("/")[0]) / Fraction(term.partition("/")[2] or 1)
            for term in text.split("+")
        )
    )


def check(books, line):
    warnings = "\n".join(books["warnings"])
    if line.startswith("warns "):
        assert line.removeprefix("warns ") in warnings
    elif line.startswith("never warns "):
        assert line.removeprefix("never warns ") not in warnings
    else:
        group, _, expectation = line.rpartition(": ")
        name, value = expectation.split()
        by_key = {",".join(one["key"].values()): one for one in books["groups"]}
        found = by_key[group] if group else books
        flat = {
            **found,
            **found["gpu_hours"],
            **found["match"],
            **found["causes"]["unavailable"],
            **books["fleet"],
            **(books["queue"] or {}),
            "groups": len(by_key),
        }
        loss, _, cause = name.partition(".")
        assert (found["causes"][loss].get(cause, 0) if cause else flat[name]) == expected(
            value
        ), line


def expected(text, tolerance=1e-6):
    if re.fullmatch(r"[\d./+]+", text):
        return pytest.approx(number(text), abs=tolerance)
    return json.loads(text) if text == "null" or text[0] in '["' else text


def check_findings(found, line):
    word, rest = line.split(" ", 1)
    if word == "only":
        assert sorted(one["rule"] for one in found) == sorted(set(rest.split(",")) - {"nothing"})
    elif word == "no":
        assert not [one for one in found if rest in (one["rule"], one["severity"])]
    else:
        (finding,) = [one for one in found if one["rule"] == word.rstrip(":")]
        name, value = rest.split(" ", 1)
        if name == "says":
            assert value in f"{finding['evidence']} {finding['next_step']} {finding['settled_by']}"
        else:
            assert finding[name] == expected(value, tolerance=2e-3), line


def check_job(arguments, line):
    name, value = line.split(" ", 1)
    if name == "shows":
        assert value in run("job", *arguments).stdout
    else:
        assert job(*arguments)[name] == expected(value, tolerance=2e-3), line


@pytest.mark.parametrize(
    "case", sorted(CASES.rglob("*.txt")), ids=lambda path: str(path.relative_to(CASES))
)
def test_case(case):
    _, *parts = re.split(r"^-- (.*) --\n", case.read_text(), flags=re.MULTILINE)
    checked = 0
    for title, body in zip(parts[::2], parts[1::2]):
        name, *arguments = shlex.split(title)
        lines = body.splitlines()
        if name == "report":
            books = report(*arguments)
            for line in lines:
                check(books, line)
        elif name == "findings":
            found = findings(*arguments)
            for line in lines:
                check_findings(found, line)
        elif name == "job":
            for line in lines:
                check_job(arguments, line)
        elif name == "refuses":
            done = run("report", *arguments, status=1)
            assert done.stdout == ""
            for line in lines:
                assert line in done.stderr
        else:
            Path(name).write_text("".join(f"{one}\n" for line in lines for one in expand(line)))
            continue
        checked += len(lines)
    assert checked > 0
