"""A process or thread may end between being listed and being looked at."""

import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from coursekit.running.children import spawn
from coursekit.running.limits import Limits
from coursekit.running.meter import Meter

WAITS = [sys.executable, "-c", "input()"]


@pytest.fixture
def ended():
    with subprocess.Popen(WAITS, stdin=subprocess.PIPE) as process:
        found = psutil.Process(process.pid)
        process.kill()
    return found


def test_stopping_a_child_goes_past_a_descendant_that_has_ended(tmp_path, monkeypatch, ended):
    (tmp_path / "waits.py").write_text("input()", encoding="utf-8")
    child = spawn(tmp_path, "waits")
    with child.replies, subprocess.Popen(WAITS, stdin=subprocess.PIPE) as other:
        monkeypatch.setattr(psutil.Process, "children", lambda *_, **__: [ended, psutil.Process(other.pid)])
        child.stop()
        assert other.wait(10)


def test_a_thread_that_has_ended_hides_no_excess(tmp_path, monkeypatch, ended):
    meter = Meter(psutil.Process().pid, tmp_path, Limits(memory_mb=10))
    monkeypatch.setattr(psutil.Process, "threads", lambda _: [SimpleNamespace(id=ended.pid)])
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(rss=2**40))
    assert "more than 10 MB of memory" in meter.excess(0.1)
