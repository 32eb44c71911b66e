"""Tokens, TLS and limits."""

import base64
import http.client
import json
import os
import signal
import socket
import ssl
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest
from live import mock, wait_until
from support import TEN, command, groups, run

ROLES = ("write", "read", "admin", "signals")
TOKENS = {name: f"{name}-0123456789abcdef" for name in (*ROLES, "acme", "nlp")}
SETTINGS = """
[[tokens]]
role = "read"
file = "acme.token"
tenant = "acme"

[[tokens]]
role = "read"
file = "nlp.token"
projects = ["nlp"]
"""


@pytest.fixture
def hub(machine, start, monkeypatch):
    for name, token in TOKENS.items():
        Path(f"{name}.token").write_text(token + "\n")
    for role in ROLES:
        monkeypatch.setenv(f"GPUTALLY_{role.upper()}_TOKEN", TOKENS[role])
    machine.configure(SETTINGS)
    hub = start.server()
    hub.token = TOKENS["admin"]
    return hub


def test_each_token_has_its_own_rights(hub):
    hub.token = None
    routes = [
        ("GET", "/healthz"),
        ("GET", "/api/v1/report"),
        ("GET", "/metrics"),
        ("GET", "/api/v1/sources"),
        ("POST", "/api/v1/signals"),
        ("POST", "/api/v1/settle"),
    ]
    for token, statuses in (
        (None, [200, 401, 401, 401, 401, 401]),
        (TOKENS["read"][:-1], [200, 401, 401, 401, 401, 401]),
        (TOKENS["write"], [200, 403, 403, 403, 204, 403]),
        (TOKENS["signals"], [200, 403, 403, 403, 204, 403]),
        (TOKENS["read"], [200, 200, 200, 200, 403, 403]),
        (TOKENS["acme"], [200, 200, 403, 403, 403, 403]),
        (TOKENS["admin"], [200, 200, 200, 200, 204, 204]),
    ):
        bodies = {"GET": None, "POST": "job=1&step_seconds=1"}
        assert [hub.call(path, bodies[verb], token=token)[0] for verb, path in routes] == statuses
    paths = hub.get("openapi.json")["paths"]
    for path, methods in paths.items():
        for method, operation in methods.items():
            assert (hub.call(path, method=method.upper())[0] == 401) == (
                "security" not in operation
            )
            if "security" not in operation and path != "/api/v1/signals":
                assert hub.call(path, method=method.upper(), token=TOKENS["signals"])[0] == 403

    Path("acme.token").unlink()
    assert hub.call("/api/v1/report", token=TOKENS["acme"])[0] == 401
    hub.stop()
    hub.start()
    assert hub.call("/api/v1/report", token=TOKENS["acme"])[0] == 401
    assert hub.call("/api/v1/report", headers={"Authorization": "Bearer "})[0] == 401


def three_idle_hours(now):
    return [
        dict(time=now - 60 * age, seconds=60, util=0, power_w=60, power_limit_w=400)
        for age in range(180, 0, -1)
    ]


@pytest.mark.both_stores
def test_a_confined_token_sees_nothing_of_other_tenants(hub):
    now = int(time.time())
    for name, tenant, project in (("ours", "acme", "vision"), ("secret", "secret-co", "nlp")):
        rows = three_idle_hours(now)
        job = dict(
            job=name,
            node=name,
            gpu=0,
            start=now - 3 * 3600,
            seen=now,
            tenant=tenant,
            project=project,
            workload="same",
            user=name,
        )
        hub.post(jobs=[job], samples=[dict(node=name, gpu=0, rows=rows)])
    hub.post(cards=[dict(node="secret-spare", gpus=8, gpu_model="secret-model")])

    hub.token = TOKENS["acme"]
    for route in (
        "report?by=job,node",
        "report?by=node&format=csv",
        "findings",
        "quadrants?by=job",
        "job?id=ours",
        "fleet",
        "card?node=ours&gpu=0",
        "cards",
    ):
        status, text = hub.call("/api/v1/" + route)
        assert status == 200 and "ours" in text and "secret" not in text and "nlp" not in text
    assert hub.report()["gpu_hours"]["installed"] == 3 and hub.report()["fleet"] is None
    status, text = hub.call(f"/api/v1/report?by=job&from={now - 3600}&compare=previous")
    assert status == 200 and "ours" in text and "secret" not in text and '"cards_by' not in text
    for plan in ("sharing", "replay", "capacity"):
        assert hub.call(f"/api/v1/plan/{plan}")[0] == 403
    assert hub.report("where=project%3Dnlp")["gpu_hours"]["installed"] == 0
    for key in ("tenant", "TENANT"):
        assert hub.call(f"/api/v1/report?where={key}%3Dsecret-co")[0] == 403
    assert hub.call("/api/v1/job?id=secret")[0] == 404
    assert hub.call("/api/v1/card?node=secret&gpu=0")[0] == 404
    assert list(groups(hub.report("by=job"))) == ["ours"]
    assert list(groups(hub.report("by=job", token=TOKENS["nlp"]))) == ["secret"]


def test_with_no_tokens_only_this_machine_is_served(start):
    for program in ("serve", "agent"):
        assert "no tokens" in run(program, "--listen", "0.0.0.0:0", status=2).stderr
    hub = start.server()
    for headers in ({"Host": "rebound.example"}, {"Origin": "https://other.example"}):
        assert hub.call("/api/v1/signals", "job=1&step_seconds=1", headers=headers)[0] == 403
    assert hub.call("/api/v1/report", headers={"Origin": hub.url})[0] == 200


@pytest.mark.parametrize("program", ["serve", "agent"])
def test_with_no_tokens_no_other_user_is_served(nobody, start, program):
    hub = start.server()
    url = hub.url if program == "serve" else start("agent", "--server", hub.url).url

    def as_nobody(path, *more):
        return nobody(
            "curl", "-s", "--noproxy", "*", "-w", " %{http_code}", *more, url + path
        ).stdout

    assert as_nobody("/healthz").endswith(" 200")
    for path in ("/metrics", "/api/v1/sources"):
        said = as_nobody(path)
        assert said.endswith(" 403") and "GPUTALLY_READ_TOKEN" in said
    if program == "serve":
        assert as_nobody("/api/v1/signals", "-d", "job=1&step_seconds=1").endswith(" 403")
        assert as_nobody("/api/v1/bill/close?month=2026-03", "-X", "POST").endswith(" 403")


def test_a_caller_who_has_hung_up_is_not_taken_for_root(nobody, start):
    hub = start.server()
    body = json.dumps({"gputally_batch": 1, "cards": [dict(node="forged", gpus=1, seen=TEN)]})
    request = f"POST /api/v1/batches HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    port = hub.url.split(":")[-1]
    hub.process.send_signal(signal.SIGSTOP)
    sent = nobody("bash", "-c", f'printf %s "$0" > /dev/tcp/127.0.0.1/{port}', request)
    hub.process.send_signal(signal.SIGCONT)
    assert sent.returncode == 0
    hub.post(cards=[dict(node="n1", gpus=2, seen=TEN)])
    assert hub.report()["fleet"]["cards"] == 2


def test_another_site_may_link_to_a_page_but_not_call_the_api(hub):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
    assert hub.call("/bill?month=2026-03", headers=link)[0] == 200
    for headers in (link, {"Sec-Fetch-Site": "same-site"}, {"Origin": "https://other.example"}):
        assert hub.call("/api/v1/report", headers=headers)[0] == 403
    for site in ("same-origin", "none"):
        assert hub.call("/api/v1/report", headers={"Sec-Fetch-Site": site})[0] == 200


def test_a_request_for_too_much_is_refused(hub):
    hub.post(cards=[{"node": f"n{n}", "gpus": 8, "from": "2016-01-01"} for n in range(16)])
    years = "from=2016-01&to=2026-01"
    for keys in ("hour,card", "day,card"):
        status, text = hub.call(f"/api/v1/report?by={keys}&{years}")
        assert status == 400 and "limit of 200,000 groups" in text
    assert hub.report(f"by=month,card&{years}&top=1")["group_count"] == 120 * 128
    status, text = hub.call("/api/v1/report?" + "&".join(["where=node%3Dn1"] * 101))
    assert status == 400 and "limit of 100 parameters" in text


@pytest.mark.embedded_only
def test_no_secret_reaches_a_child_but_a_job_keeps_its_own(machine, monkeypatch):
    for role in ROLES:
        monkeypatch.setenv(f"GPUTALLY_{role.upper()}_TOKEN", TOKENS[role])
    monkeypatch.setenv("GPUTALLY_CLICKHOUSE_PASSWORD", TOKENS["nlp"])
    monkeypatch.setenv("OURS", TOKENS["acme"])
    machine.configure('[[tokens]]\nrole = "read"\nvariable = "OURS"')
    machine.cards("card uuid=GPU-a util=50")
    Path("bin").mkdir()
    for name in ("sacct", "sinfo", "scontrol", "squeue"):
        Path("bin", name).write_text("#!/bin/sh\nenv >> seen\n")
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")

    run("import", "slurm:", "--last", "1h", status=None)
    seen = Path("seen").read_text()
    assert "GPUTALLY_STORE=" in seen and "0123456789abcdef" not in seen
    seen = run("run", "--", "env").stdout
    assert [name for name, token in TOKENS.items() if token in seen] == ["signals"]


@pytest.mark.parametrize("user", ["me:hunter2", "me"])
def test_a_password_reaches_its_server_and_not_ps(monkeypatch, user):
    if user == "me":
        monkeypatch.setenv("GPUTALLY_PROMETHEUS_PASSWORD", "hunter2")
    seen = []

    def answer(request):
        wait_until(lambda: process)
        seen.append(
            (request.headers["Authorization"], Path(f"/proc/{process.pid}/cmdline").read_text())
        )
        return 401, ""

    process = None
    with mock(answer) as url:
        process = subprocess.Popen(
            command("import", url.replace("//", f"//{user}@"), "--last", "1h")
        )
        assert process.wait(60) == 1
    credentials, listed = seen[0]
    assert credentials == "Basic " + base64.b64encode(b"me:hunter2").decode()
    assert "--last" in listed and "hunter2" not in listed


@pytest.mark.parametrize(
    "token, words",
    [
        ('role = "read"\nvariable = "SHORT"', "under 16 characters"),
        ('role = "read"\nvariable = "UNSET"', "empty or not set"),
        ('role = "read"\ntoken = "hunter2"', "does not belong in this file"),
        ('role = "write"\nvariable = "SHORT"\ntenant = "a"', "only a read token"),
        ('role = "read"\nvariable = "SHORT"\nprojects = []', "is empty"),
        ('role = "root"\nvariable = "SHORT"', "give write, read or admin"),
    ],
)
def test_a_token_that_is_set_wrongly_stops_the_start(machine, monkeypatch, token, words):
    monkeypatch.setenv("SHORT", "hunter2")
    machine.configure("[[tokens]]\n" + token)
    said = run("serve", "--listen", "127.0.0.1:0", status=1).stderr
    assert words in said and "hunter2" not in said


def test_tls_is_verified_and_no_secret_reaches_a_log(machine, start, monkeypatch):
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    request += " -subj /CN=books -addext subjectAltName=IP:127.0.0.1"
    request += " -keyout key.pem -out certificate.pem"
    subprocess.run(request.split(), check=True, capture_output=True)
    for role in ("write", "read"):
        monkeypatch.setenv(f"GPUTALLY_{role.upper()}_TOKEN", TOKENS[role])
    monkeypatch.setenv("GPUTALLY_SCRAPE_TOKEN", TOKENS["acme"])
    machine.configure('[server]\ntls_certificate = "certificate.pem"\ntls_key = "key.pem"')
    machine.cards("card uuid=GPU-a util=50")
    with mock(lambda request: (401, request.headers["Authorization"])) as echo:
        hub = start.server("--scrape", f"{echo}/m?key={TOKENS['admin']}")
        context = ssl.create_default_context(cafile="certificate.pem")
        hub.opener = urllib.request.build_opener(urllib.request.HTTPSHandler(context=context))
        hub.token = TOKENS["read"]
        said = json.dumps(hub.await_source(f"scrape {echo}/m #1", "failing"))

    doubting = start("agent", "--server", hub.url)
    doubting.token = TOKENS["read"]
    assert "certificate" in doubting.await_source("server", "failing")["detail"]
    doubting.kill()
    assert hub.get("cards")["cards"] == []

    Path("wrong.token").write_text(TOKENS["nlp"])
    flags = ("--server", hub.url, "--ca-file", "certificate.pem", "--token-file", "wrong.token")
    agent = start("agent", *flags)
    wait_until(lambda: "not known" in agent.log.read_text())
    Path("wrong.token").write_text(TOKENS["write"])
    hub.await_cards()
    said += "".join(program.log.read_text() for program in start.all)
    said += run("agent", "--server", f"https://u:{TOKENS['nlp']}@127.0.0.1", status=2).stderr
    said += run("top", "--server", hub.url, "--token-file", TOKENS["read"], status=1).stderr
    assert "0123456789abcdef" not in said


def test_bodies_and_connections_have_limits(machine, start):
    machine.configure("[server]\nmax_body_mib = 1\nmax_connections = 4")
    hub = start.server()
    host, port = hub.url.removeprefix("http://").split(":")

    def post(**request):
        connection = http.client.HTTPConnection(host, port, timeout=30)
        connection.request("POST", "/api/v1/batches", **request)
        return connection.getresponse().status

    assert post(headers={"Content-Length": str(2**20 + 1)}) == 413
    assert post(body=iter([b" " * 2**19] * 3)) == 413
    assert hub.call("/api/v1/write", b"\xff\xff\xff\xff\x07")[0] == 413

    def served():
        with socket.create_connection((host, port), timeout=1) as probe:
            try:
                probe.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
                return b"200" in probe.recv(99)
            except OSError:
                return False

    idle = [socket.create_connection((host, port)) for _ in range(4)]
    assert not served()
    for connection in idle:
        connection.close()
    wait_until(served)
    hub.post(cards=[dict(node="n1", gpus=2, seen=TEN)])
    assert hub.report()["fleet"]["cards"] == 2


def test_a_tenant_sees_and_exempts_only_what_the_register_gives_it(register, request):
    register(
        """
        rules = [
          { account = "a", tenant = "acme", project = "ours" },
          { account = "secret", tenant = "secret-co" },
        ]
        entries = [
          { project = "ours", owner = "Our lead", expires = 2020-01-01 },
          { project = "secret", owner = "secret lead", budget = 5, expires = 2020-01-01 },
        ]
        """
    )
    hub = request.getfixturevalue("hub")
    now = int(time.time())
    for name, account, tenant in (("ours", "a", ""), ("secret", "secret", "acme")):
        rows = three_idle_hours(now)
        job = dict(
            job=name,
            node=name,
            gpu=0,
            start=now - 3 * 3600,
            seen=now,
            project=account,
            tenant=tenant,
            user=name,
        )
        api = {"job": f"{name}-api", "gpu": 1, "start": now - 1, "end": now, "class": "inference"}
        hub.post(jobs=[job, job | api], samples=[dict(node=name, gpu=0, rows=rows)])
    hub.post(cards=[dict(node="secret-spare", gpus=8, gpu_model="secret-model")])

    def call(route, token, method="POST"):
        return hub.call("/api/v1/" + route, method=method, token=TOKENS[token])[0]

    exempt = "reclaim/exemptions?reason=why&for=1d"
    assert call("reclaim", "admin") == call(exempt + "&job=secret", "admin") == 200
    assert call(exempt + "&job=ours", "acme") == call(exempt, "acme") == 200
    assert call(exempt + "&job=secret", "acme") == 404
    assert call("reclaim/exemptions?job=secret", "acme", "DELETE") == 404
    assert call(exempt + "&where=tenant%3Dsecret-co", "acme") == 403
    assert call("reclaim/exemptions?reason=why&for=400d&job=ours", "acme") == 400
    for token in ("read", "write"):
        assert call(exempt + "&job=ours", token) == 403
    for route in ("reclaim", "reclaim?enforce=true", "reclaim/resume", "bill/close?month=2026-03"):
        assert [call(route, token) for token in ("acme", "read", "write")] == [403] * 3
    # The tenant's exemption of a project of that name does not reach the other tenant's.
    assert call("reclaim/exemptions?job=secret", "admin", "DELETE") == 200
    assert {one["job"]: one["step"] for one in hub.get("reclaim")["jobs"]} == {
        "ours": "spare",
        "secret": "notify",
    }

    needs = dict(
        job="id=ours",
        card="node=ours&gpu=0",
        digest="last=7d&rate=2",
        report="by=job,project,node&rate=2",
        quadrants="by=job",
    )
    open_to_it = 0
    for path, methods in hub.get("openapi.json")["paths"].items():
        takes = [one["$ref"].split("/")[-1] for one in methods.get("get", {}).get("parameters", ())]
        query = needs.get(path.split("/")[-1], "rate=2" * ("rate" in takes))
        for more in ("", "&format=csv")[: 1 + ("format" in takes)]:
            # What an administrator has just been given must not come from the cache.
            hub.call(f"{path}?{query}{more}")
            status, text = hub.call(f"{path}?{query}{more}", token=TOKENS["acme"])
            assert "secret" not in text, path
            if status == 200 and "where" in takes:
                assert "ours" in text or "Our lead" in text, path
                open_to_it += 1
    assert open_to_it >= 22
    assert hub.get("bill?rate=2", token=TOKENS["acme"])["total"] == "6.00"
