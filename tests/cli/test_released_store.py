"""All that a release stored opens whole, and says what that release said of it."""

import csv
import json
import subprocess
from pathlib import Path

import pytest
from live import wait_until
from support import ROOT, figures, groups, run, shown

pytestmark = pytest.mark.embedded_only
SITE = ("--config", "config.toml", "--store", "store")


@pytest.fixture(autouse=True)
def released(own_folder):
    archive = ROOT / "tests" / "fixtures" / "stores" / "release-d681b69.tar.zst"
    subprocess.run(["tar", "--zstd", "--no-same-owner", "-xf", archive], check=True)


def said(name):
    return json.loads(Path(f"said/{name}.json").read_text())


def like(old, new):
    """`new`, without the fields that have been added since."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: like(value, new.get(name)) for name, value in old.items()}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [like(*pair) for pair in zip(old, new)]
    return new


def test_its_books_closed_months_and_logs_are_as_they_were():
    for name, question in said("questions").items():
        old = figures(said(name))
        assert like(old, shown(*question.split(), *SITE)) == old, name
    assert "acknowledged" in groups(said("report")) and said("log")["count"] == 3
    assert said("april")["closed"] and said("april")["statements"][0]["corrections"] == "40.80"
    assert shown("store", "check", *SITE)["whole"]
    assert [one["detail"] for one in shown("reclaim", *SITE)["exemptions"]] == ["deadline"]


def test_each_of_its_records_comes_back():
    run("export", "tables", *SITE)
    for table in Path("said/tables").iterdir():
        old, new = (
            list(csv.DictReader(file.read_text().splitlines()))
            for file in (table, Path("tables", table.name))
        )
        assert len(new) == len(old)
        for then, now in zip(old, new):
            assert now == dict.fromkeys(now, "") | then, table.name


def test_its_spool_is_sent(start):
    hub = start.server(*SITE)
    start("agent", "--server", hub.url, "--spool", "spool")
    hours = wait_until(lambda: groups(hub.report("by=job")).get("spooled"))
    assert (hours["used"], hours["idle"]) == (0.5, 0.5)
