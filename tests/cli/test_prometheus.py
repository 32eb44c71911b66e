"""Pulls from a real Prometheus and a real VictoriaMetrics, which these tests start."""

import csv
import subprocess
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from live import DIRECT, mock, server, wait_until
from support import TEN, figures, groups, report, run, store_folder

START = (int(time.time()) // 3600 - 12) * 3600
END = START + 4 * 3600
RANGE = ("--from", START, "--to", END)


def at(minutes):
    return START + 60 * minutes


def series():
    """Four hours of two nodes: a pod that finishes, one that is deleted, and a node that goes."""
    train = 'namespace="ml",pod="train-x",uid="u1"'
    web = 'namespace="serving",pod="web-5d9c7b8f6d-x",uid="u2"'
    requests = "kube_pod_container_resource_requests"
    gpu = 'resource="nvidia_com_gpu"'
    yield "kube_node_status_capacity", f'node="k1",{gpu}', 0, 240, 4
    yield "kube_node_status_capacity", f'node="k2",{gpu}', 0, 121, 2
    yield "kube_node_spec_unschedulable", 'node="k2"', 0, 60, 0
    yield "kube_node_spec_unschedulable", 'node="k2"', 60, 121, 1
    yield requests, f'{train},node="k1",container="c",{gpu}', 30, 240, 2
    yield "kube_pod_status_scheduled_time", train, 30, 240, at(30)
    yield "kube_pod_completion_time", train, 150, 240, at(150)
    yield "kube_pod_owner", f'{train},owner_kind="Job",owner_name="train"', 30, 240, 1
    for phase, during, after in (("Running", 1, 0), ("Succeeded", 0, 1)):
        yield "kube_pod_status_phase", f'{train},phase="{phase}"', 30, 150, during
        yield "kube_pod_status_phase", f'{train},phase="{phase}"', 150, 240, after
    yield requests, f'{web},node="k1",container="c",{gpu}', 10, 191, 1
    yield "kube_pod_start_time", web, 10, 191, at(10)
    yield "kube_pod_owner", f'{web},owner_kind="ReplicaSet",owner_name="web-5d9c7b8f6d"', 10, 191, 1
    for card in (0, 1):
        labels = f'gpu="{card}",Hostname="k1"'
        yield "DCGM_FI_DEV_GPU_UTIL", labels, 0, 30, 0
        yield "DCGM_FI_DEV_GPU_UTIL", f'{labels},pod="train-x",namespace="ml"', 30, 150, 75
        yield "DCGM_FI_DEV_GPU_UTIL", labels, 150, 240, 0
    # The exporter is silent for an hour, which a range query would partly hide.
    for first, last in ((10, 70), (130, 190)):
        labels = 'gpu="3",Hostname="k1",pod="web-5d9c7b8f6d-x",namespace="serving"'
        yield "DCGM_FI_DEV_GPU_UTIL", labels, first, last, 10


def signals(minute):
    """k1's node_exporter is scraped by its address. The last two are of a host with no GPU."""
    host = 'instance="10.0.0.1:9100"'
    yield "node_uname_info", f'{host},nodename="k1"', 1
    yield "node_cpu_seconds_total", f'{host},cpu="0",mode="idle"', 45 * minute
    yield "node_disk_read_bytes_total", f'{host},device="sda"', 60_000 * minute
    yield "vllm:num_requests_waiting", 'pod="web-5d9c7b8f6d-x",namespace="serving"', 0
    yield "node_uname_info", 'instance="10.0.0.9:9100",nodename="mail"', 1
    yield "node_disk_read_bytes_total", 'instance="10.0.0.9:9100",device="sda"', minute


def exposition(ticks_in_second):
    return "".join(
        f"{name}{{{labels}}} {value} {at(minute) * ticks_in_second}\n"
        for name, labels, first, last, value in series()
        for minute in range(first, last)
    ) + "".join(
        f"{name}{{{labels}}} {value} {at(minute) * ticks_in_second}\n"
        for minute in range(240)
        for name, labels, value in signals(minute)
    )


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    (folder / "data.txt").write_text(exposition(1) + "# EOF\n")
    (folder / "settings.yml").write_text("global: {external_labels: {cluster: elsewhere}}")
    subprocess.run(
        [
            "promtool",
            "tsdb",
            "create-blocks-from",
            "openmetrics",
            "-q",
            folder / "data.txt",
            folder / "data",
        ],
        check=True,
    )
    # So few samples that it refuses an hour of them, and must be asked for less.
    with server(
        [
            "prometheus",
            f"--config.file={folder}/settings.yml",
            "--query.max-samples=200",
            f"--storage.tsdb.path={folder}/data",
            "--web.listen-address={}",
        ],
        "/-/ready",
    ) as url:
        yield url


@pytest.fixture(scope="module")
def victoria_metrics(tmp_path_factory):
    folder = tmp_path_factory.mktemp("victoria")
    with server(
        ["victoria-metrics", f"-storageDataPath={folder}", "-httpListenAddr={}"], "/health"
    ) as url:
        DIRECT.open(f"{url}/api/v1/import/prometheus", exposition(1000).encode())
        count = len({(name, labels) for name, labels, *_ in (*series(), *signals(0))})
        wait_until(
            lambda: DIRECT.open(f"{url}/internal/force_flush")
            and count
            == len(DIRECT.open(f"{url}/api/v1/export?match[]=%7B__name__!=%22%22%7D").readlines())
        )
        yield url


def check_books(books):
    workloads = groups(books)
    assert set(workloads) == {"ml,train,Succeeded", "serving,web,Deleted"}
    train, web = workloads["ml,train,Succeeded"], workloads["serving,web,Deleted"]
    assert (train["allocated"], train["used"]) == pytest.approx((4, 3))
    assert (web["allocated"], web["unmeasured"]) == pytest.approx((3, 59 / 60))
    assert books["gpu_hours"]["installed"] == pytest.approx(4 * 4 + 2 * 2)
    assert books["causes"]["unavailable"] == pytest.approx({"drained": 2})
    assert books["match"]["exact"] == pytest.approx(7)


BY = ("--by", "project,workload,state")


@pytest.mark.parametrize("kind", ["prometheus", "victoria_metrics"])
def test_pull_gives_the_history(kind, request):
    run("import", request.getfixturevalue(kind), "--last", "1d")
    check_books(report(*RANGE, *BY))


@pytest.mark.parametrize("kind", ["prometheus", "victoria_metrics"])
def test_pull_gives_the_signals_of_gpu_hosts_with_no_gap_between_hours(kind, request):
    run("import", request.getfixturevalue(kind), "--last", "1d")
    run("export", "tables")
    rows = csv.DictReader(Path("tables/signals.csv").read_text().splitlines())
    assert Counter((row["name"], row["node"] or row["job"], row["value"]) for row in rows) == {
        ("cpu_util", "k1", "25"): 239,
        ("disk_read_bytes_s", "k1", "1000"): 239,
        ("queue_depth", "web-5d9c7b8f6d-x", "0"): 240,
    }


def test_the_same_samples_as_text_give_the_same_books(prometheus):
    Path("dump.prom").write_text(exposition(1000))
    assert figures(report("dump.prom", *RANGE, *BY)) == figures(report(prometheus, *RANGE, *BY))


@contextmanager
def gateway(target, fail_after=None, paths=("/api/v1/query",)):
    """Passes some paths on, and notes each request. It fails the queries past a time."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
            if self.path not in paths:
                return self.send_error(404)
            is_query = self.path == "/api/v1/query"
            when = is_query and float(urllib.parse.parse_qs(body.decode())["time"][0])
            asked.append((when, self.headers, self.path, body))
            try:
                answer = DIRECT.open(target + self.path, body)
            except urllib.error.HTTPError as error:
                answer = error
            broken = fail_after and when > fail_after[0]
            self.send_response(500 if broken else answer.status)
            self.send_header("Content-Type", answer.headers["Content-Type"])
            self.end_headers()
            self.wfile.write(b"broken" if broken else answer.read())

        do_GET = do_POST = respond

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{http.server_port}", asked
        http.shutdown()


BULK_PATHS = {"prometheus": "/api/v1/read", "victoria_metrics": "/api/v1/export"}


def exported_samples(store, *arguments):
    run("import", *arguments, *RANGE, "--store", store)
    run("export", f"{store}-tables", "--store", store)
    return sorted(Path(f"{store}-tables/samples.csv").read_text().splitlines())


@pytest.mark.embedded_only
@pytest.mark.parametrize("selector", ['gpu!="9"', 'gpu=~"0|3",Hostname="k1"'])
@pytest.mark.parametrize("kind", BULK_PATHS)
def test_samples_come_in_bulk_and_are_those_of_the_query_api(kind, selector, request):
    url = request.getfixturevalue(kind)
    with gateway(url) as (address, _):
        queried = exported_samples("queried", f"http://{address}", "--selector", selector)
    paths = ("/api/v1/query", "/api/v1/status/config", "/api/v1/labels", BULK_PATHS[kind])
    with gateway(url, paths=paths) as (address, asked):
        assert exported_samples("bulk", f"http://{address}", "--selector", selector) == queried
    assert len(queried) > 300 and BULK_PATHS[kind] in [one[2] for one in asked]
    assert not any(b"DCGM" in body for when, _, _, body in asked if when)


def test_a_servers_external_labels_do_not_rename_its_cluster(prometheus):
    """Remote read adds them to every series, and a query does not."""
    assert "elsewhere" in DIRECT.open(f"{prometheus}/api/v1/status/config").read().decode()
    assert set(groups(report(prometheus, *RANGE, "--by", "cluster"))) == {"unknown"}


def test_an_export_that_is_cut_short_loses_nothing(victoria_metrics):
    def cut_short(request):
        status, text = forward(request, victoria_metrics)
        is_export = request.path == BULK_PATHS["victoria_metrics"]
        return status, text[:-9] if is_export else text, ("Content-Type", "application/stream+json")

    with mock(cut_short) as url:
        check_books(report(url, *RANGE, *BY))


def test_resumes_after_a_failure(prometheus):
    fail_after = [at(120)]
    with gateway(prometheus, fail_after) as (address, asked):
        assert "500" in run("import", f"http://{address}", *RANGE, status=1).stderr
        assert report()["gpu_hours"]["used"] > 0
        fail_after.clear()
        asked.clear()
        assert (
            "2.0 hours were already imported" in run("import", f"http://{address}", *RANGE).stderr
        )
        assert min(when for when, *_ in asked) > at(110)
    check_books(report(*RANGE, *BY))


def test_secrets_are_sent_and_neither_shown_nor_stored(prometheus):
    Path("token").write_text("hush\n")
    with gateway(prometheus) as (address, asked):
        run("import", f"http://{address}", *RANGE, "--token-file", "token", "--tenant", "gpu")
        assert (asked[-1][1]["Authorization"], asked[-1][1]["X-Scope-OrgID"]) == (
            "Bearer hush",
            "gpu",
        )
        said = run("import", f"http://me:hush@{address}", *RANGE).stderr
        assert asked[-1][1]["Authorization"].startswith("Basic ")
    assert "hush" not in said
    files = filter(Path.is_file, store_folder().rglob("*"))
    assert not any(b"hush" in file.read_bytes() for file in files)
    assert "hush" not in run("store", "imports").stdout


def test_hours_before_the_servers_retention_are_named(prometheus):
    said = run("import", prometheus, "--from", at(-180), "--to", at(60)).stderr
    assert "it has nothing from" in said and "retention" in said


def test_a_wrong_address_or_an_empty_range_is_an_error(prometheus):
    assert "before /api/v1" in run("import", f"{prometheus}/nowhere", *RANGE, status=1).stderr
    assert "no GPU metrics" in run("import", prometheus, "--last", "2h", status=1).stderr
    assert (
        "no GPU metrics"
        in run("import", prometheus, *RANGE, "--selector", 'a="b"', status=1).stderr
    )


@pytest.mark.parametrize("order", [1, -1])
def test_a_queue_sums_its_engines_and_counts_a_repeated_scrape_once(order):
    minutes = [*range(2000), *range(1000, 1500)][::order]
    Path("vllm.prom").write_text(
        "".join(
            f'vllm:num_requests_waiting{{engine="{engine}"}} {waiting} {TEN + 60 * minute}000\n'
            for minute in minutes
            for engine, waiting in enumerate((2, 5))
        )
    )
    run("import", "vllm.prom", "--job", "41")
    run("export", "tables")
    rows = csv.DictReader(Path("tables/signals.csv").read_text().splitlines())
    assert Counter((row["name"], row["value"]) for row in rows) == {("queue_depth", "7"): 2000}


def forward(request, prometheus):
    try:
        answer = DIRECT.open(prometheus + request.path, request.body or None)
    except urllib.error.HTTPError as refusal:
        answer = refusal
    with answer:
        return answer.status, answer.read().decode(errors="replace")


def test_a_server_that_takes_no_pattern_for_a_name_is_asked_name_by_name(prometheus):
    def like_googles(request):
        if "__name__=~" in urllib.parse.unquote(request.body):
            return 400, "=~ is an unsupported matchtype for the __name__ label"
        return forward(request, prometheus)

    with mock(like_googles) as url:
        check_books(report(url, *RANGE, *BY))


def test_requests_to_amazon_are_signed(prometheus, monkeypatch):
    seen = []

    def like_amazons(request):
        seen.append((request.headers["Authorization"], request.headers["X-Amz-Security-Token"]))
        return forward(request, prometheus)

    Path("aws.toml").write_text('prometheus.aws_region = "eu-west-1"')
    monkeypatch.delenv("AWS_ACCESS_KEY_ID", raising=False)
    with mock(like_amazons) as url:
        flags = (url, *RANGE, "--config", "aws.toml")
        assert "AWS_ACCESS_KEY_ID" in run("report", *flags, status=1).stderr
        for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN"):
            monkeypatch.setenv(f"AWS_{name}", f"made-up-{name}")
        check_books(report(*flags, *BY))
    for signature, session in seen:
        assert signature.startswith("AWS4-HMAC-SHA256 Credential=made-up-ACCESS_KEY_ID/")
        assert "/eu-west-1/aps/aws4_request" in signature and session == "made-up-SESSION_TOKEN"


def test_a_server_follows_several(start):
    with mock(lambda _: (401, "")) as first, mock(lambda _: (403, "")) as second:
        hub = start.server("--prometheus", first, "--prometheus", second)
        for url, status in ((first, "401"), (second, "403")):
            assert status in hub.await_source(f"prometheus {url}", "failing")["detail"]
