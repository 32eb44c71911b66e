"""What the tests of the agent and the server share."""

import csv
import json
import os
import re
import socket
import socketserver
import subprocess
import threading
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support import ROOT, check_balance, command, run

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
TOOLS = ROOT / "build" / "tools"


def lacking(reason):
    (pytest.fail if os.environ.get("GPUTALLY_TEST_EVERYTHING") else pytest.skip)(reason)


def need_user_namespaces():
    if subprocess.run(["bwrap", "--unshare-user", "--ro-bind", "/", "/", "true"]).returncode != 0:
        lacking("this machine allows no user namespaces")


def wait_until(condition, seconds=90):
    """Returns the first true result."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except OSError:
            pass
        time.sleep(0.15)
    pytest.fail(f"it did not come about in {seconds} s")


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def seconds_of(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()


@contextmanager
def server(arguments, ready_path, address=None):
    """Another project's server. Its address takes the place of {} in the arguments."""
    address = address or free_address()
    with subprocess.Popen([str(one).format(address) for one in arguments]) as process:
        try:
            wait_until(lambda: DIRECT.open(f"http://{address}{ready_path}"))
            yield f"http://{address}"
        finally:
            process.kill()


@contextmanager
def mock(answer):
    """An HTTP server. `answer` takes the request, and gives a status, a body and maybe headers."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body, *headers = answer(self)
            self.send_response(status)
            for name, value in [("Content-Length", len(body.encode())), *headers]:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

        do_GET = do_POST = do_DELETE = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.server_port}"
        finally:
            listener.shutdown()


@contextmanager
def mail_server(refused=None):
    """It has `url`, and in `received` the recipients and bytes of each message."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            recipients = []
            self.wfile.write(b"220 ready\r\n")
            for line in map(bytes.decode, self.rfile):
                answer = "250 ok"
                if line.startswith("RCPT") and (to := re.search("<(.*)>", line)[1]):
                    answer = "550 unknown" if to == listener.refused else answer
                    recipients += [to] * (to != listener.refused)
                if line.startswith("DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    listener.received.append(
                        (recipients, b"".join(iter(self.rfile.readline, b".\r\n")))
                    )
                self.wfile.write(f"{answer}\r\n".encode())

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as listener:
        listener.url = f"smtp://127.0.0.1:{listener.server_address[1]}"
        listener.refused, listener.received = refused, []
        threading.Thread(target=listener.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield listener
        finally:
            listener.shutdown()


def exported(table):
    run("export", "exported", "--force")
    with open(f"exported/{table}.csv", newline="") as file:
        return [{k: v for k, v in row.items() if v} for row in csv.DictReader(file)]


class Machine:
    """A node called n1, with a /proc and /sys of its own and a stand-in for NVML."""

    def __init__(self, folder):
        self.root = folder / "root"
        self.scenario = folder / "scenario.txt"
        self.settings = folder / "settings.toml"
        self.write("proc/stat", "cpu 0 0 0 0 0 0 0 0\n")
        self.top = ""
        self.cards()
        self.configure()

    def configure(self, more="", driver="new", exporter=""):
        library = ROOT / "build" / "stand_ins" / driver / "libnvidia-ml.so.1"
        shared = os.environ["GPUTALLY_STORE"].startswith("clickhouse") and "servers" not in more
        acting = f'clusters.servers."*" = "{socket.gethostname()}"\n' * shared
        self.settings.write_text(
            f'{self.top}{acting}[agent]\nnode = "n1"\nhost_root = "root"\nwindow = "2s"\n'
            f'nvml_library = "{library}"\ndcgm_exporter = "{exporter}"\n{more}'
        )

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.with_name(".new").write_text(str(text))
        file.with_name(".new").replace(file)

    def cards(self, *lines):
        """tests/stand_ins/nvml.cpp describes the lines."""
        self.scenario.with_suffix(".new").write_text("".join(line + "\n" for line in lines))
        self.scenario.with_suffix(".new").replace(self.scenario)

    def process(self, pid, name="python", cgroup="0::/user.slice", parent=1, uid=0):
        self.write(f"proc/{pid}/status", f"Name:\t{name}\nPPid:\t{parent}\nUid:\t{uid}\t{uid}\n")
        self.write(f"proc/{pid}/cgroup", cgroup + "\n")


class Program:
    """A server or an agent of ours, on a port of its own."""

    def __init__(self, arguments, log):
        self.arguments = arguments
        self.log = Path(log)
        self.opener = DIRECT
        self.token = None
        self.start("127.0.0.1:0")

    def start(self, address=None):
        listen = ("--listen", address or self.url.split("//")[1])
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command(*self.arguments, *listen), stderr=log)
        said = wait_until(
            lambda: re.search(r"at (https?://\S+)\n", self.log.read_text()) or self.process.poll()
        )
        assert self.process.poll() is None, self.log.read_text()
        self.url = said[1]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0

    def call(self, path, body=None, method=None, token=None, headers=()):
        """Gives the status and the text."""
        body = body.encode() if isinstance(body, str) else body
        request = urllib.request.Request(self.url + path, body, dict(headers), method=method)
        if token or self.token:
            request.add_header("Authorization", f"Bearer {token or self.token}")
        try:
            with self.opener.open(request, timeout=120) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read().decode()

    def get(self, path, **options):
        status, text = self.call("/api/v1/" + path, **options)
        assert status == 200, text
        return json.loads(text)

    def post(self, **tables):
        status, text = self.call("/api/v1/batches", json.dumps({"gputally_batch": 1, **tables}))
        assert status == 204, text

    def report(self, query="", **options):
        books = self.get("report?" + query, **options)
        for figures in (books, *books["groups"]):
            check_balance(figures)
        return books

    def sources(self):
        return {source["name"]: source for source in self.get("sources")["sources"]}

    def await_source(self, name, state="ok"):
        wait_until(lambda: self.sources().get(name, {}).get("state") == state)
        return self.sources()[name]

    def await_cards(self, condition=len):
        return wait_until(lambda: condition(cards := self.get("cards")["cards"]) and cards)

    def await_more_readings(self, seconds=3):
        until = time.time() + seconds
        return self.await_cards(lambda all: all and min(seconds_of(c["time"]) for c in all) > until)


class Programs:
    def __init__(self):
        self.all = []

    def __call__(self, *arguments):
        self.all.append(Program(arguments, f"{arguments[0]}-{len(self.all)}.log"))
        return self.all[-1]

    def server(self, *flags):
        return self("serve", "--no-local", "--interval", "1s", *flags)

    def fleet(self):
        """A server, and an agent that sends to it."""
        hub = self.server()
        return hub, self("agent", "--server", hub.url)

    def end(self):
        for program in self.all:
            program.kill()
            print(program.log.read_text())
