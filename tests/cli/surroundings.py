"""Plays the exporters and the webhook around a server, from inside its network.

cards.json has the series to send every second, with their readings. Each message is added to
heard.jsonl. A job named in deaf.txt cannot be reached, and one named in wakes.txt goes to work when
it is warned.
"""

import json
import sys
import time
from pathlib import Path

from fleets import BUSY
from live import DIRECT, mock

woken = set()


def hear(request):
    message = json.loads(request.body)
    if message["job"] in Path("deaf.txt").read_text().split():
        return 503, ""
    if message["job"] in Path("wakes.txt").read_text().split():
        woken.add(message["job"])
    with open("heard.jsonl", "a") as file:
        print(json.dumps(message), file=file)
    return 200, ""


def main(server):
    with mock(hear) as url:
        Path("hook.url").write_text(url)
        while True:
            time.sleep(1 - time.time() % 1)
            try:
                samples = [
                    dict(
                        series,
                        rows=[
                            dict(
                                BUSY if job in woken else readings,
                                time=int(time.time()),
                                power_limit_w=400,
                            )
                        ],
                    )
                    for job, series, readings in json.loads(Path("cards.json").read_text())
                ]
                DIRECT.open(
                    server + "/api/v1/batches",
                    json.dumps(dict(gputally_batch=1, samples=samples)).encode(),
                )
            except (OSError, ValueError):
                pass


if __name__ == "__main__":
    main(sys.argv[1])
