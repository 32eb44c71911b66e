"""The pages' links keep their meaning, and what they say keeps up with the data."""

import pytest
from live import seconds_of
from selenium.webdriver import Keys
from support import TEN

pytestmark = pytest.mark.xdist_group("pages")

HOUR = 3600


def run_of(job, start, util, hours=3, **more):
    """A job's record, and its GPU's samples."""
    place = {"node": "n1", "gpu": 0} | {k: more[k] for k in ("node", "gpu", "cluster") if k in more}
    row = dict(
        seconds=600, util=util, sm_active=util / 110, power_w=60 + 3 * util, power_limit_w=400
    )
    end = start + hours * HOUR
    return dict(
        jobs=[dict(job=job, start=start, end=end, user="ann", project="ml") | place | more],
        samples=[dict(place, rows=[dict(row, time=at) for at in range(start, end, 600)])],
    )


def test_a_link_names_one_run_on_one_cluster(browser, start):
    hub = start.server()
    hub.post(**run_of("77", TEN, 0, cluster="east"))
    hub.post(**run_of("77", TEN + 4 * HOUR, 95, cluster="east"))
    hub.post(**run_of("77", TEN + HOUR, 95, cluster="west", node="w1"))
    browser.open(hub.url + "/usage?by=job")
    assert len(browser.all("tbody tr")) == 2
    browser.click("77", "tbody tr:first-child")
    assert browser.text(".verdict").startswith("Hoarding")

    browser.open(hub.url + "/job?id=77")
    shared = browser.driver.current_url
    hub.post(**run_of("77", TEN + 9 * HOUR, 0, cluster="east"))
    for address in (shared, shared + "&project=renamed"):
        browser.open(address)
        browser.await_that(lambda: browser.text(".verdict").startswith("Healthy"))


def test_an_arrays_id_opens_all_of_its_tasks(browser, start):
    hub = start.server("--rate", 2)
    for task in range(3):
        hub.post(**run_of(f"9_{task}", TEN, 95 * (task > 0), gpu=task))
    browser.open(hub.url + "/jobs")
    assert [link.text for link in browser.all("h2 a")] == ["9 (3 runs)"]
    assert "9.0 GPU-hours, costing 18.00" in browser.text() and "To change" in browser.text()
    browser.all("[role=search] input")[0].send_keys("9", Keys.ENTER)
    browser.await_that(lambda: {one.text for one in browser.all("h2 a")} == {"9_0", "9_1", "9_2"})


def test_the_map_shows_faults_and_silence_and_its_readout_follows_the_time(browser, start):
    hub = start.server()
    hub.post(**run_of("1", TEN, 0))
    hub.post(
        samples=run_of("", TEN, 0, hours=1, node="n2")["samples"], cards=[dict(node="n2", gpus=1)]
    )
    hub.post(outages=[{"node": "n1", "gpu": 0, "state": "faulty", "from": TEN + 2 * HOUR}])
    browser.open(hub.url + "/fleet?at=2026-03-02T10:30:00Z")
    browser.all(".map .cell")[0].send_keys(Keys.ARROW_LEFT)
    assert "job 1" in browser.text(".readout") and "faulty" not in browser.text()
    browser.click("Latest")
    assert "faulty" in browser.text(".readout") and "silent" in browser.text(".legend")
    assert "idle" not in browser.text(".legend") and "free" not in browser.text(".legend")


def test_a_restarted_server_does_not_vouch_for_an_agent(browser, start):
    hub, agent = start.fleet()
    hub.await_source("agent n1")
    agent.kill()
    hub.kill()
    hub.start()
    browser.open(hub.url + "/sources")
    assert "None is down" not in browser.text()


def test_filters_complete_themselves_and_last_from_page_to_page(browser, start):
    hub = start.server()
    hub.post(**run_of("1", TEN, 95, hours=100, project="Vision-Lab"))
    hub.post(**run_of("2", TEN, 95, gpu=1))
    browser.open(hub.url + "/usage?by=job&latest=3d&where=week%3D2026-W10")
    assert browser.figures("tbody")["allocated"] == "72.0"
    field = browser.all(".filter input")[0]
    field.click()
    browser.await_that(lambda: len(browser.all("datalist option")) == 2)
    field.send_keys("vision", Keys.ENTER)
    browser.settle()
    browser.click("1", "tbody")
    browser.click("Findings", "header")
    assert [chip.text for chip in browser.all(".chip")] == [
        "This page cannot filter by week ✕",
        "project: Vision-Lab ✕",
    ]
    assert (
        "week" not in browser.text(".filter select") and "latest=3d" in browser.driver.current_url
    )


def test_back_returns_to_the_readers_place(browser, start):
    hub = start.server()
    hub.post(
        jobs=[
            dict(job=f"j{n:03}" + "x" * 300, node=f"n{n}", gpus=1, start=TEN, end=TEN + HOUR)
            for n in range(120)
        ]
    )
    browser.open(hub.url + "/usage?by=job&sort=job")
    assert browser.all("td.figure")[0].rect["x"] < 700
    browser.click("Next")
    assert (
        browser.driver.execute_script(
            "return arguments[0].getBoundingClientRect().top", browser.all("tbody tr")[0]
        )
        > 0
    )
    browser.click("j090", "tbody")
    browser.driver.back()
    browser.settle()
    browser.await_that(lambda: browser.driver.execute_script("return scrollY") > 500)


def test_a_page_follows_new_data_and_the_sites_month(browser, machine, start):
    machine.top = 'tz = "Asia/Tokyo"\nrate = 2\n'
    machine.configure('[billing]\ncurrency = "EUR"')
    hub = start.server()
    first = int(seconds_of("2026-03-31T16:00:00Z"))
    hub.post(**run_of("1", first, 95))
    browser.open(hub.url + "/bill")
    assert browser.all("select")[0].get_attribute("value") == "2026-04"
    browser.open(hub.url + "/usage?latest=24h")
    assert browser.figures("tbody")["cost"] == "6.00 EUR"
    hub.post(**run_of("2", first + 48 * HOUR, 95, hours=2))
    browser.await_that(lambda: browser.figures("tbody")["allocated"] == "2.0")

    browser.driver.get(hub.url + "/no/such/page")
    browser.all("a")[0].click()
    browser.await_that(lambda: "GPU-hours" in browser.text())
    browser.open(hub.url + "/usage?from=then")
    assert "--" not in browser.text(".problem")


def test_an_alerts_link_leads_to_its_finding_where_it_can_be_dismissed(browser, start):
    hub = start.server("--rate", 2)
    hub.post(**run_of("1", TEN, 0))
    browser.open(hub.url + "/summary")
    assert "3.0 GPU-hours, costing 6.00" in browser.text("article")
    browser.click("the largest")
    browser.all("article summary")[0].click()
    browser.all("[aria-label=Dismiss] [name=reason]")[0].send_keys("it renders")
    browser.all("[name=wrong]")[0].click()
    browser.click("Dismiss", "article")
    browser.await_that(lambda: "Dismissed by the API: it renders" in browser.text("article"))
    browser.click("All findings")
    assert "No findings" in browser.text()
    # The precision comes by a request of its own, after the list.
    browser.await_that(lambda: "0%" in browser.text("[aria-label=Precision]"))
