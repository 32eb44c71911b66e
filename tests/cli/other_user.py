"""Running the program as a user who is neither root nor the store's owner."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from live import lacking
from support import PROGRAM

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@pytest.fixture
def nobody(own_folder, monkeypatch):
    """Moves the test to a folder that all can enter, and runs commands there as another user."""
    if os.geteuid() != 0:
        lacking("only root can act as another user")

    def call(*arguments):
        line = [*NOBODY, *map(str, arguments)]
        return subprocess.run(line, capture_output=True, text=True, timeout=120)

    usual = os.umask(0o022)
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        monkeypatch.chdir(folder)
        monkeypatch.setenv("GPUTALLY_STORE", f"{folder}/.store")
        monkeypatch.setenv("GPUTALLY_CONFIG", "/dev/null")
        call.program = shutil.copy(PROGRAM, Path(folder, "gputally"))
        yield call
    os.umask(usual)
