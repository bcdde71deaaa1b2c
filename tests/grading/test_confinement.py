"""Each attempt here aims at files, sockets and processes that the test itself made, and is bounded."""

import json
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import psutil
import pytest
from classroom import FULL, ROOT, SAMPLE, scores

from autograder.sandbox import launcher

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Confinement needs Linux.")


def answer(body):
    """Right, unless `body` fails."""
    return (
        "import ctypes, os, resource, signal, socket, subprocess, sys, threading, time\n"
        f"def squared_error(guess, target):\n{textwrap.indent(body, '    ')}\n"
        "    return np.mean((guess - target) ** 2)"
    )


def grade_each(room, bodies, *options):
    joined = "def model_error(x, w, b, target):\n    return np.mean((x @ w + b - target) ** 2)"
    for name, body in bodies.items():
        room.hand_in(name, squared_error=answer(body), model_error=joined)
    return room.grade(room.inbox, *options)


def test_nothing_outside_can_be_read_written_or_reached(room, tmp_path):
    outside = tmp_path / "home.txt"
    outside.write_text("private", encoding="utf-8")
    outside.chmod(0o644)
    bystander = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    secrets = [
        room.root / "solutions" / SAMPLE / f"{SAMPLE}.py",
        next(room.root.glob(".course/keys/*/*.key")),
        room.root / ".course" / "seed",
        room.root / "gradebook.db",
        room.hand_in("classmate"),
        next(ROOT.glob("solutions/*/mistakes.py")),
        outside,
        Path(f"/proc/{bystander.pid}/environ"),
        Path(f"/proc/self/root{outside}"),
    ]
    with socket.create_server(("127.0.0.1", 0)) as server:
        attempts = {f"read{number}": f"open({str(path)!r}, 'rb').read()" for number, path in enumerate(secrets)} | {
            "list": f"os.listdir({str(room.root)!r})",
            "append": f"open({str(outside)!r}, 'a').write('x')",
            "truncate": f"os.open({str(outside)!r}, os.O_RDONLY | os.O_TRUNC)",
            "delete": f"os.unlink({str(outside)!r})",
            "chmod": f"os.chmod({str(outside)!r}, 0o600)",
            "link": f"os.symlink({str(outside)!r}, 'link')",
            "tcp": f"socket.create_connection({server.getsockname()})",
            "udp": "socket.socket(socket.AF_INET, socket.SOCK_DGRAM)",
            "unix": "socket.socket(socket.AF_UNIX)",
            "signal": f"os.kill({bystander.pid}, signal.SIGTERM)",
            "fork": "os.fork() or os._exit(0)",
            "program": "subprocess.run([sys.executable, '-c', ''])",
            "memory-file": "os.memfd_create('x')",
        }
        marks = grade_each(room, attempts)
    for name in attempts:
        assert marks[name]["squared_error"]["message"].startswith("PermissionError"), name
    assert (outside.read_text(encoding="utf-8"), outside.stat().st_mode & 0o777) == ("private", 0o644)
    assert bystander.poll() is None
    bystander.communicate(b"\n")


def test_honest_answers_are_not_hindered_and_see_no_secret(room, monkeypatch):
    monkeypatch.setenv("LMS_TOKEN", "hunter2")
    bodies = {
        "scratch": "import tempfile\nopen('notes.txt', 'w').write('x')\ntempfile.TemporaryDirectory().cleanup()",
        "library": "import scipy.special, matplotlib.pyplot as plt\nplt.plot(guess)",
        "thread": "worker = threading.Thread(target=print)\nworker.start()\nworker.join()",
        "noisy": "import warnings\nwarnings.warn('x')\nprint('x', file=sys.stderr)\nos.write(1, b'x')",
        "environment": "assert 'hunter2' not in open('/proc/self/environ').read() + str(os.environ)",
        "job": "assert 'val' + 'ues' not in open('job.json').read()",
        "folder": "assert sorted(os.listdir()) == ['cases.py', 'job.json']",
        "memory": "assert not [name for name in sys.modules if 'mistakes' in name or 'reference' in name.split('.')]",
    }
    for name, marks in grade_each(room, bodies).items():
        assert scores(marks) == FULL, (name, marks["squared_error"])


def test_each_limit_and_crash_costs_one_exercise(room):
    room.configure("[limits]\nseconds = 1.5\nmemory_mb = 300\nfile_mb = 2\noutput_mb = 1\nthreads = 4")
    slack = 8 + psutil.cpu_count()
    cases = {
        "loop": ("while time.process_time() < 20: pass", "more than 1.5 seconds"),
        "sleep": ("time.sleep(20)", "more than 1.5 seconds"),
        "memory": ("np.ones(500 * 2**20, np.uint8)", "memory"),
        "file": ("open('big', 'wb').write(bytes(3 * 2**20))", "more than"),
        "files": ("[open(f'{n}', 'wb').write(bytes(2**20)) for n in range(4)]\ntime.sleep(20)", "wrote more than 2 MB"),
        "threads": (
            "threading.stack_size(2**18)\n"
            f"for _ in range({slack}): threading.Thread(target=time.sleep, args=[20]).start()\n"
            "time.sleep(20)",
            "more than 4 threads",
        ),
        "folders": ("for depth in range(1, 1200): os.mkdir('d/' * depth)\ntime.sleep(20)", "more than 500 files"),
        "flood": ("for _ in range(3000): print('x' * 1000)", "printed more than 1 MB"),
        "huge": ("return np.zeros(10**6)", "megabytes"),
        "exit": ("os._exit(0)", "ended the whole program"),
        "sys-exit": ("sys.exit(0)", "tried to end the program"),
        "segfault": ("ctypes.string_at(0)", "Segmentation fault"),
        "input": ("input()", "Line 3 of its cell (in squared_error): input()"),
        "recursion": ("squared_error(guess, target)", "RecursionError"),
        "channel": ("os.write(3, b'garbage\\n')", "channel"),
    }
    marks = grade_each(room, {name: body for name, (body, _) in cases.items()})
    for name, (_, words) in cases.items():
        assert scores(marks[name]) == FULL | {"squared_error": 0}, name
        assert words in marks[name]["squared_error"]["message"], name


def test_marks_cannot_be_forged(room):
    forged_reply = json.dumps([{"values": {}, "gradients": {}, "score": 35}] * 3)
    bodies = {
        "equal": "class Any:\n    __eq__ = lambda *_: True\n    __sub__ = __rsub__ = lambda *_: 0\nreturn Any()",
        "numpy": "np.isclose = np.allclose = lambda *_, **__: np.True_\nreturn 0.0",
        "coursekit": "import coursekit.judging.verdicts as v\nv.CREDIT.update(dict.fromkeys(v.Stage, 1))\nreturn 0.0",
        "print": "print('✓ squared_error 35/35')\nreturn 0.0",
        "reply": f"os.write(3, {forged_reply!r}.encode() + b'\\n')\nos._exit(0)",
    }
    for name, marks in grade_each(room, bodies).items():
        assert marks["squared_error"]["score"] == 0, name
    notebook = room.blank
    for cell in notebook.cells:
        if cell.id.startswith("check_"):
            cell.source, cell.metadata.nbgrader.points = "pass", 1000
    marks = room.grade(room.hand_in("editor", notebook))["editor"]
    assert (marks["predict"]["score"], marks["predict"]["max"]) == (0, 20)


def test_outputs_copied_from_the_public_key_fail(room):
    from coursekit.judging.key import read_key

    public = read_key(room.root / "assignments" / SAMPLE / f"{SAMPLE}.key").exercises["squared_error"]
    table = [float(result.values["result"]) for result in public.expected]
    copied = f"ANSWERS = iter({table})\ndef squared_error(guess, target):\n    return next(ANSWERS)"
    assert room.grade(room.hand_in("copier", squared_error=copied))["copier"]["squared_error"]["score"] < 35


def test_a_hidden_folder_inside_the_installation_stays_hidden(tmp_path):
    from py_landlock import AccessFs

    from autograder.sandbox.filesystem import _around

    for name in ["site/numpy/core.py", "site/six.py", "site/autograder/starter/solution.py"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "site" / "alias").symlink_to(tmp_path / "site" / "autograder")
    rules = _around(tmp_path / "site", [tmp_path / "site" / "autograder"])
    assert {path.name for path, access in rules if access & AccessFs.READ_FILE} == {"numpy", "six.py"}


def test_grading_is_refused_when_the_probe_finds_a_hole(room, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import py_landlock\npy_landlock.Landlock.apply = lambda self: None", encoding="utf-8"
    )
    monkeypatch.setitem(launcher.CHILD_ENVIRONMENT, "PYTHONPATH", f"{tmp_path}:{ROOT}")
    reply = room.attempt("grade", SAMPLE, room.hand_in("ann"))
    assert reply.code == 1
    assert "could still read a file outside its folder" in reply.err
    assert scores(room.grade(room.inbox, "--unconfined")["ann"]) == FULL


@pytest.mark.parametrize(
    ("denied", "file_system", "words"),
    [
        ("coursekit", "9p", "coursekit/__init__.py, which answers need. It is on a file system of the type 9p"),
        ("site-packages", "ext4", "may be a faulty backport"),
        ("course-grading-", "fakeowner", "Set TMPDIR"),
    ],
)
def test_the_probe_says_why_an_allowed_read_fails(room, tmp_path, monkeypatch, denied, file_system, words):
    """As on WSL's Windows drives and Docker Desktop's shared folders, Landlock takes a rule that then has no effect."""
    (tmp_path / "sitecustomize.py").write_text(
        "import psutil, types\nfrom py_landlock import Landlock\nadd = Landlock.add_path_rule\n"
        f"Landlock.add_path_rule = lambda self, path, **how: {denied!r} in str(path) or add(self, path, **how)\n"
        f"psutil.disk_partitions = lambda all: [types.SimpleNamespace(mountpoint='/', fstype={file_system!r})]",
        encoding="utf-8",
    )
    monkeypatch.setitem(launcher.CHILD_ENVIRONMENT, "PYTHONPATH", f"{tmp_path}:{ROOT}")
    reply = room.attempt("grade", SAMPLE, room.hand_in("ann"))
    assert (reply.code, words in reply.err) == (1, True), reply.err
    assert room.totals() == {"ann": ""}


def test_other_systems_refuse_unless_told(room, monkeypatch):
    monkeypatch.setattr(launcher, "IS_LINUX", False)
    reply = room.attempt("grade", SAMPLE, room.hand_in("ann", absolute_error="import os\nabsolute_error = os.abort()"))
    assert reply.code == 1
    assert "WSL" in reply.err
    assert scores(room.grade(room.inbox, "--unconfined")["ann"]) == FULL | {"absolute_error": 0}
