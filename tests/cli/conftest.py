import os
import subprocess
import tempfile

import pytest

pytest.register_assert_rewrite("support", "live", "clusters", "browser")

from browser import browser, driver  # noqa: E402, F401
from clusters import bed, cluster  # noqa: E402, F401
from live import Machine, Programs, lacking  # noqa: E402
from other_user import nobody  # noqa: E402, F401
from shards import running_shards, shards, store  # noqa: E402, F401
from slurm_site import site  # noqa: E402, F401
from support import ROOT  # noqa: E402


def pytest_generate_tests(metafunc):
    def has(marker):
        return metafunc.definition.get_closest_marker(marker) is not None

    # The Slurm test bed has a network of its own.
    if has("embedded_only") or "slurm" in metafunc.fixturenames:
        return
    if os.environ.get("GPUTALLY_TEST_ON_CLUSTER"):
        metafunc.parametrize("own_folder", ["cluster"], indirect=True)
    elif has("both_stores"):
        metafunc.parametrize("own_folder", ["embedded", "cluster"], indirect=True)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch, request):
    """Each test has a folder, a store and settings of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TZ", "UTC")
    monkeypatch.setenv("GPUTALLY_STORE", str(tmp_path / ".store"))
    if getattr(request, "param", None) == "cluster":
        monkeypatch.setenv("GPUTALLY_STORE", request.getfixturevalue("shards").new_store())
    monkeypatch.setenv("GPUTALLY_CONFIG", "/dev/null")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / ".state"))
    for secret in ("PROMETHEUS", "SCRAPE", "WRITE", "READ", "ADMIN", "SIGNALS"):
        monkeypatch.delenv(f"GPUTALLY_{secret}_TOKEN", raising=False)
    monkeypatch.delenv("GPUTALLY_CLICKHOUSE_PASSWORD", raising=False)


@pytest.fixture
def machine(own_folder, tmp_path, monkeypatch):
    made = Machine(tmp_path)
    monkeypatch.setenv("NVML_SCENARIO", str(made.scenario))
    monkeypatch.setenv("GPUTALLY_CONFIG", str(made.settings))
    return made


@pytest.fixture
def register(machine, tmp_path):
    """Writes the register, which the settings name from then on."""

    def write(text):
        if not machine.top:
            machine.top = 'register = "owners.toml"\n'
            machine.settings.write_text(machine.top + machine.settings.read_text())
        (tmp_path / "owners.toml").write_text(text)

    return write


@pytest.fixture
def start(machine):
    """Starts servers and agents on a made-up machine, and ends them afterwards."""
    programs = Programs()
    yield programs
    programs.end()


@pytest.fixture
def slurm():
    """Runs a command against a real cluster: gpu01 and gpu02 have four cards, and gpu03 two."""
    if os.geteuid() != 0:
        lacking("only root can start the Slurm test bed")
    script = ROOT / "tests" / "beds" / "slurm.sh"
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)

        def client(*arguments):
            line = [*client.inside, *arguments]
            return subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout

        client.inside = [script, "exec", folder]
        try:
            subprocess.run([script, "up", folder], check=True)
            yield client
        finally:
            subprocess.run([script, "down", folder], check=True)
