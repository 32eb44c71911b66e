"""Times each web page in Chromium, on a month of a fleet of 10,000 cards."""

import argparse
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

from live import BUILD, started
from selenium.webdriver.chrome.options import Options
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.chrome.webdriver import WebDriver

START = 1772409600
HOUR = 3600
END = START + 30 * 24 * HOUR
PAGES = (
    "",
    "?latest=7d",
    "usage",
    "usage?by=job,project,user&where=project%3Dteam7",
    "usage?by=job,project,user",
    "usage?by=job,project,user&sort=-allocated&offset=50",
    "quadrants?by=job",
    "fleet",
    "card?node=gpu7&gpu=0",
    "job?id=1000",
    "findings",
    "replay",
    "sharing",
    "capacity",
    "compare",
    "sources",
)
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server""".split()
SETTLED = (
    "return !!document.querySelector('main > *') && !document.querySelector('[aria-busy=true]')"
)


def write_month(folder: Path, nodes: int) -> int:
    """Each half of a node runs one job after another. A card has one mean for each of its jobs."""
    chance = random.Random(1)
    count = 0
    with (folder / "jobs.csv").open("w") as jobs, (folder / "samples.csv").open("w") as samples:
        jobs.write("job,submit,start,end,node,gpu,project,user,workload\n")
        samples.write(
            "time,seconds,interval_s,node,gpu,util,sm_active,power_w,power_limit_w,temp_c\n"
        )
        for half in range(2 * nodes):
            node, first, start = f"gpu{half // 2}", half % 2 * 4, START
            while (end := start + chance.randrange(HOUR, 6 * HOUR)) <= END:
                count += 1
                team, util = chance.randrange(40), chance.choice((0, 30, 80, 90, 95, 98, 99))
                owner = f"team{team},user{team}-{count % 9},model{chance.randrange(500)}"
                when = f"{max(start - chance.randrange(600), START)},{start},{end}"
                jobs.write(f"{count},{when},{node},{first}-{first + 3},{owner}\n")
                readings = f"{util},{util * chance.random() / 100:.2f},{70 + 6 * util},700,60"
                for gpu in range(first, first + 4):
                    samples.write(f"{start},{end - start},30,{node},{gpu},{readings}\n")
                start = end + chance.randrange(2 * HOUR)
    return count


def time_pages(address: str) -> None:
    options = Options()
    # Chromium does not start as root with its sandbox.
    options.arguments.extend(FLAGS + ["--no-sandbox"] * (os.geteuid() == 0))
    os.environ["no_proxy"] = "localhost,127.0.0.1"
    with WebDriver(service=Service("/usr/bin/chromedriver"), options=options) as browser:
        print("first  again  page")
        for page in PAGES:
            seconds = []
            for _ in range(2):
                browser.get("about:blank")
                began = time.monotonic()
                browser.get(f"http://{address}/{page}")
                while not browser.execute_script(SETTLED):
                    time.sleep(0.02)
                seconds.append(time.monotonic() - began)
                if problems := browser.find_elements("css selector", ".problem"):
                    raise RuntimeError(problems[0].text)
            print(f"{seconds[0]:5.1f}  {seconds[1]:5.1f}  /{page}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1250)
    parser.add_argument("--keep", type=Path, help="a folder for the store, to use it again")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder: Path = options.keep or Path(temporary)
        if not (folder / "store").exists():
            folder.mkdir(exist_ok=True)
            print(
                f"{8 * options.nodes} cards, {write_month(folder, options.nodes)} jobs", flush=True
            )
            (folder / "settings.toml").write_text("")
            inputs = ["jobs.csv", "samples.csv", "--store", "store", "--config", "settings.toml"]
            subprocess.run([BUILD / "gputally", "import", *inputs], cwd=folder, check=True)
        with started(folder, "serve", "--no-local") as server:
            time_pages(server.address)
            print(f"the server took {server.peak_mib():.0f} MiB at most")


if __name__ == "__main__":
    main()
