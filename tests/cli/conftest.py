import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Each test has a folder, a store and settings of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TZ", "UTC")
    monkeypatch.setenv("GPUTALLY_STORE", str(tmp_path / ".store"))
    monkeypatch.setenv("GPUTALLY_CONFIG", "/dev/null")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("GPUTALLY_PROMETHEUS_TOKEN", raising=False)
