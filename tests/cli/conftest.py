import os
import subprocess
import tempfile

import pytest

pytest.register_assert_rewrite("support", "live", "clusters")

from clusters import bed, cluster  # noqa: E402, F401
from live import Machine, Programs, lacking  # noqa: E402
from support import ROOT  # noqa: E402


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Each test has a folder, a store and settings of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TZ", "UTC")
    monkeypatch.setenv("GPUTALLY_STORE", str(tmp_path / ".store"))
    monkeypatch.setenv("GPUTALLY_CONFIG", "/dev/null")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / ".state"))
    for secret in ("PROMETHEUS", "SCRAPE", "WRITE", "READ", "ADMIN"):
        monkeypatch.delenv(f"GPUTALLY_{secret}_TOKEN", raising=False)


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
