"""Other people's computers: triton, Macs, and Ctrl-C."""

import platform
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from classroom import BIN, FULL, SAMPLE, environment, scores

from coursekit.student.machine import unsupported

# The real one aborts the process when it is loaded after TensorFlow 2.20 or 2.21.
FUSSY_TRITON = "import sys\nassert 'tensorflow' not in sys.modules"
SLOW = "import time\ndef predict(x, w, b):\n    time.sleep(1)\n    return x @ w + b"
# Our modules are refused what Windows lacks. Libraries look at the platform themselves, and so keep it.
ELSEWHERE = """
import builtins, importlib, os, pkgutil, socket, sys, nbgrader.apps, sklearn, typer
LACKING = {"fcntl", "grp", "pwd", "pty", "resource", "termios", "tty", "py_landlock", "pyseccomp"}
OURS, plain, refused = ("autograder", "coursekit", "data_scripts"), builtins.__import__, []

def choosy(name, globals=None, *rest, **more):
    if name.partition(".")[0] in LACKING and (globals or {}).get("__name__", "").startswith(OURS):
        raise ModuleNotFoundError(name)
    return plain(name, globals, *rest, **more)

builtins.__import__ = choosy
for package in map(importlib.import_module, OURS):
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        try:
            module.name.endswith(("torch_calls", "tensorflow_calls")) or importlib.import_module(module.name)
        except ModuleNotFoundError:
            refused.append(module.name)
for name in ("fork", "geteuid", "getuid", "killpg", "setsid", "lchown", "chown"):
    delattr(os, name)
del socket.AF_UNIX, socket.send_fds
sys.modules["autograder.sandbox.launcher"].IS_LINUX = False
for command in COMMANDS:
    assert not sys.modules["autograder.cli.commands"].app(command, standalone_mode=False), command
print(*refused)
"""


@pytest.mark.parametrize(
    "first", ["from coursekit import start", "import autograder.sandbox.server", "import autograder.cli"]
)
def test_triton_is_loaded_before_tensorflow_can_be(tmp_path, first):
    (tmp_path / "triton.py").write_text(FUSSY_TRITON, encoding="utf-8")
    script = f"{first}\nimport sys\nsys.modules['tensorflow'] = None\nimport triton"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("version", "processor", "words"),
    [("", "", None), ("14.2", "arm64", None), ("15.0", "x86_64", "Intel"), ("11.7", "arm64", "macOS 12 or later")],
)
def test_an_unsupported_mac_is_told_so(monkeypatch, version, processor, words):
    monkeypatch.setattr(platform, "mac_ver", lambda: (version, ("", "", ""), processor))
    assert words in unsupported() if words else unsupported() is None


def test_nothing_but_confinement_needs_linux(room):
    room.grade(room.hand_in("ann"), "--no-hints")
    commands = [["release"], ["gradescope", SAMPLE], ["grade", SAMPLE, "--unconfined", "--force", "--no-hints"]]
    commands += [[name, SAMPLE] for name in ("status", "feedback", "report", "export", "answers")]
    script = f"COMMANDS = {commands}\n{ELSEWHERE}"
    done = subprocess.run([sys.executable, "-c", script], cwd=room.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    confining = [f"autograder.sandbox.{name}" for name in ("confinement", "filesystem", "probe", "system_calls")]
    assert done.stdout.splitlines()[-1].split() == confining


def catches_interrupts(process):
    """Python's own handler is there from the start, and ours once the commands are being imported."""
    return any("msgspec" in region.path or "numpy" in region.path for region in process.memory_maps())


def runs_answers(process):
    return any("answers-" in child.cwd() for child in process.children(recursive=True))


def listens(process):
    return any(connection.status == psutil.CONN_LISTEN for connection in process.net_connections())


@pytest.mark.parametrize(
    ("command", "moment"),
    [
        (["course", "release"], catches_interrupts),
        (["course", "verify"], runs_answers),
        (["course", "grade", SAMPLE, "../inbox"], catches_interrupts),
        (["course", "grade", SAMPLE, "../inbox"], runs_answers),
        (["course", "mark", "--no-browser", "--port", "0"], listens),
        (["python", "-m", "coursekit", "ann"], runs_answers),
    ],
)
def test_ctrl_c_gives_one_line_and_loses_nothing(room, command, moment):
    room.hand_in("ann", predict=SLOW)
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    process = psutil.Popen([BIN / command[0], *command[1:]], cwd=room.root, env=environment(), **pipes)
    for _ in range(6000):
        try:
            if moment(process):
                break
        except psutil.NoSuchProcess:
            assert process.poll() is None
        time.sleep(0.01)
    family = process.children(recursive=True)
    process.send_signal(signal.SIGINT)
    errors = process.communicate(timeout=60)[1].splitlines()
    assert (process.returncode, errors[-1][:11], "Traceback" in str(errors)) == (130, "Interrupted", False)
    assert len(errors) == 1 or "mark" in command  # A server logs as it starts.
    for one in psutil.wait_procs(family, timeout=20)[1]:
        with suppress(psutil.NoSuchProcess):
            assert one.status() == psutil.STATUS_ZOMBIE
    if "grade" in command:
        assert scores(room.grade(room.inbox)["ann"]) == FULL
