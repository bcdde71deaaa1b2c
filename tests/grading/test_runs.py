"""Whole runs of `course grade`: interrupted, doubled, starved, repeated and spread over a cluster."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from unittest import mock

import psutil
import pytest
from classroom import BIN, FULL, SAMPLE, environment, npz, scores

from autograder.grading import marking_copy
from autograder.rehearsal.generated_class import write_zip
from autograder.sandbox import executors
from coursekit.running.supervisor import GraderFault

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Confinement needs Linux.")
SLOW = "import time\ndef predict(x, w, b):\n    time.sleep(0.1)\n    return x @ w + b"


def start_grading(room, *options):
    command = [BIN / "course", "grade", SAMPLE, room.inbox, "--json", *options]
    return subprocess.Popen(command, cwd=room.root, stdout=subprocess.PIPE, stderr=subprocess.PIPE, process_group=0)


def stored(room):
    with closing(sqlite3.connect(room.root / "gradebook.db", timeout=30)) as db:
        return db.execute("SELECT count(*) FROM submitted_notebook").fetchone()[0]


def wait_until(condition):
    for _ in range(3000):
        with suppress(psutil.NoSuchProcess):  # One ended while the condition looked at it.
            if found := condition():
                return found
        time.sleep(0.02)
    raise AssertionError("It never happened.")


def answer_processes(parent):
    return [child for child in psutil.Process(parent).children(recursive=True) if child.ppid() != parent]


@pytest.mark.parametrize(("jobs", "stop"), [("1", signal.SIGKILL), ("3", signal.SIGKILL), ("3", signal.SIGINT)])
def test_a_stopped_run_leaves_no_process_and_goes_on_where_it_stopped(room, jobs, stop):
    for number in range(12):
        room.hand_in(f"s{number}", predict=f"{SLOW} + 0 * {number}")
    process = start_grading(room, "--jobs", jobs)
    wait_until(lambda: stored(room) >= 2)
    family = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, stop) if stop == signal.SIGINT else process.kill()
    assert b"Traceback" not in process.communicate()[1]
    wait_until(lambda: all(not one.is_running() or one.status() == psutil.STATUS_ZOMBIE for one in family))
    done = stored(room)
    assert done < 12
    assert f"Graded {12 - done} now" in room.course("grade", SAMPLE, room.inbox).out
    assert [scores(marks) for marks in room.grade().values()] == [FULL] * 12


def test_two_runs_at_once_agree(room):
    for number in range(4):
        room.hand_in(f"s{number}", predict=SLOW)
    outputs = [json.loads(process.communicate()[0]) for process in [start_grading(room), start_grading(room)]]
    assert outputs[0] == outputs[1]
    assert [scores(marks) for marks in outputs[0].values()] == [FULL] * 4
    assert stored(room) == 4


def test_only_what_changed_is_run_again(room):
    room.hand_in("ann"), room.hand_in("bob")
    assert "Graded 2 now" in room.course("grade", SAMPLE, room.inbox).out
    assert "Graded 0 now" in room.course("grade", SAMPLE, room.inbox).out
    room.hand_in("bob", predict=SLOW)
    assert "Graded 1 now" in room.course("grade", SAMPLE, room.inbox).out
    room.edit("cases.py", "rows in (1, 5)", "rows in (1, 6)")
    assert "Graded 2 now" in room.course("grade", SAMPLE).out


@pytest.fixture
def ran(monkeypatch):
    """The exercises that were given cases, from now on."""
    run, names = executors.run_submission, []

    def noting(job, **more):
        names.extend(name for name, cases in job.cases.items() if cases)
        return run(job, **more)

    monkeypatch.setattr(executors, "run_submission", noting)
    return names


def test_only_the_exercise_whose_key_changed_is_run_again(room, ran):
    room.grade(room.hand_in("ann"))
    ran.clear()
    room.edit(f"{SAMPLE}.py", '"points": 20', '"points": 28')
    assert (room.grade()["ann"]["predict"]["score"], ran) == (28, [])
    room.edit(f"{SAMPLE}.py", "np.mean(np.abs(", "np.sum(np.abs(")
    assert (room.grade()["ann"]["absolute_error"]["score"], set(ran)) == (2, {"absolute_error"})


def test_weights_are_measured_again_only_if_the_measure_changed(room):
    room.edit("trained.py", "return", f"open({str(room.root / 'log')!r}, 'a').write('x')\n    return")
    room.grade(room.hand_in("ann"))
    room.edit(f"{SAMPLE}.py", '"points": 20', '"points": 28')
    assert (room.grade()["ann"]["trained_result"]["score"], (room.root / "log").read_text("utf-8")) == (15, "x")
    room.edit("trained.py", "return", "return 100 +")
    assert (room.grade()["ann"]["trained_result"]["score"], (room.root / "log").read_text("utf-8")) == (0, "xx")


def test_a_measure_that_keeps_state_gives_each_student_their_own_figure(room):
    shared = "import time\n    measure.held = weights\n    time.sleep(0.3)\n    weights = measure.held\n    return"
    room.edit("trained.py", "return", shared)
    for student, slope in {"ann": 2.1, "bob": 100.0}.items():
        write_zip(room.inbox / f"{student}.zip", room.files() | {f"{SAMPLE}_weights.npz": npz(w=[slope])})
    assert [marks["trained_result"]["score"] for marks in room.grade(room.inbox).values()] == [15, 0]


def test_a_second_hand_in_runs_only_what_changed_or_had_failed(room, ran):
    wrong = {name: f"def {name}(guess, target): return 0.0" for name in ("absolute_error", "squared_error")}
    room.grade(room.hand_in("ann", squared_error=wrong["squared_error"]))
    ran.clear()
    second = scores(room.grade(room.hand_in("ann", absolute_error=wrong["absolute_error"]))["ann"])
    assert ran.count("predict") == 1  # As a part of `model_error`, whose other part has changed.
    assert second == scores(room.grade("--force")["ann"]) == FULL | {"absolute_error": 0}
    ran.clear()
    assert scores(room.grade(room.hand_in("ann"))["ann"]) == FULL
    assert set(ran) == {"absolute_error"}


def test_the_same_code_is_not_run_for_every_student(room, ran):
    for number in range(8):
        room.hand_in(f"s{number}", why_bias=f"Reason {number}.")
    room.hand_in("t", predict="def predict(x, w, b): return x @ w")
    marks = room.grade(room.inbox, "--jobs", "1", "--no-hints")
    assert [scores(one) == FULL for one in marks.values()] == [True] * 8 + [False]
    assert ran.count("absolute_error") <= 4  # The first three are under way together.


def test_workers_that_die_or_lack_the_data_cost_no_mark(room):
    lacks = "import multiprocessing\n    assert not multiprocessing.parent_process()\n    return"
    room.edit("trained.py", "return", lacks)
    for number in range(12):
        room.hand_in(f"s{number}", predict=f"{SLOW} + 0 * {number}")
    process = start_grading(room, "--jobs", "3")

    def busy_workers():
        workers = [one for one in psutil.Process(process.pid).children() if "spawn_main" in " ".join(one.cmdline())]
        return [one for one in workers if answer_processes(one.pid)]

    wait_until(busy_workers)[0].kill()
    output, errors = process.communicate()
    assert (process.returncode, b"Traceback" in errors) == (0, False)
    assert [scores(marks) for marks in json.loads(output).values()] == [FULL] * 12
    assert [scores(marks) for marks in room.grade("--jobs", "3", "--force").values()] == [FULL] * 12


def test_a_busy_machine_costs_no_points(room):
    room.configure("[limits]\nseconds = 1")
    patient = "import time\ndef predict(x, w, b):\n    while time.process_time() < 0.6: pass\n    return x @ w + b\n"
    joined = "def model_error(x, w, b, target):\n    return np.mean((x @ w + b - target) ** 2)"
    for number in range(4):
        room.hand_in(f"s{number}", predict=patient, model_error=joined)
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})  # Four at once on one core: each takes 2.4 s by the clock.
    try:
        marks = room.grade(room.inbox, "--jobs", "4")
    finally:
        os.sched_setaffinity(0, cores)
    assert [scores(one) for one in marks.values()] == [FULL] * 4


def test_a_child_killed_from_outside_is_the_graders_fault(room):
    room.hand_in("ann", predict=SLOW.replace("0.1", "5"))
    process = start_grading(room)

    def asleep():
        return [one for one in answer_processes(process.pid) if one.cwd().rpartition("/")[2].startswith("answers-")]

    wait_until(asleep)[0].send_signal(signal.SIGKILL)
    output, errors = process.communicate()
    assert process.returncode == 1
    assert b"failed in the grader" in errors
    assert {mark["score"] for mark in json.loads(output)["ann"].values()} == {None}


def test_a_fault_is_no_zero_and_is_tried_again(room, monkeypatch):
    def fail(*arguments, **keywords):
        raise GraderFault("disk on fire")

    room.grade(room.hand_in("ann"))
    room.mark("ann", why_outliers=12, why_bias=8)
    with monkeypatch.context() as patch:
        patch.setattr(executors, "run_submission", fail)
        assert room.attempt("grade", SAMPLE, "--force").code == 1
    row = room.exported()["ann"]
    assert (row["status"], row["total"]) == ("failed in the grader", "")
    room.grade()
    assert room.exported()["ann"]["total"] == "110"


def test_a_stored_file_that_cannot_be_read_stops_nobody_else(room):
    room.grade(room.hand_in("ann"))
    (path,) = (room.root / ".course" / "attempts").rglob("*.ipynb")
    room.grade(room.hand_in("bob"))
    path.unlink()
    path.symlink_to("/proc/self/mem")  # A file whose first byte gives an input/output error.
    marks = json.loads(room.attempt("grade", SAMPLE, "--force", "--json").out)
    assert (marks["ann"]["predict"]["score"], scores(marks["bob"])) == (None, FULL)


def test_missing_data_leaves_only_the_trained_result_unmarked(room):
    fails = "from data_scripts.sources import DataUnavailable\n    raise DataUnavailable('no test set')\n    return"
    room.edit("trained.py", "return", fails)
    reply = room.attempt("grade", SAMPLE, room.hand_in("ann"), "--json")
    assert scores(json.loads(reply.out)["ann"]) == FULL | {"trained_result": None}
    assert (reply.code, "no test set" in reply.err) == (1, True)


def test_a_cluster_that_loses_a_worker_gives_the_same_marks(room):
    distributed = pytest.importorskip("distributed")
    for number in range(10):
        room.hand_in(f"s{number}", predict=SLOW.replace("+ b", "+ b" * (number % 3) + f" + 0 * {number}"))
    local = room.grade(room.inbox)
    assert len({marks["predict"]["score"] for marks in local.values()}) == 2
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        victim = next(iter(cluster.workers.values())).pid
        killer = threading.Thread(target=lambda: (wait_until(lambda: answer_processes(victim)), os.kill(victim, 9)))
        killer.start()
        with mock.patch.object(marking_copy, "marking_copy", side_effect=AssertionError("This is a worker's job.")):
            remote = room.grade(room.inbox, "--force", "--scheduler", cluster.scheduler_address)
        killer.join()
        assert not psutil.pid_exists(victim)
    assert remote == local


def test_nbgraders_own_commands_give_the_same_marks(room):
    def nbgrader(*arguments):
        subprocess.run([BIN / "nbgrader", *arguments], cwd=room.root, env=environment(), check=True)

    (room.root / "assignments" / SAMPLE / f"{SAMPLE}.ipynb").unlink()
    nbgrader("generate_assignment", SAMPLE, "--force")
    assert {path.suffix for path in (room.root / "assignments" / SAMPLE).iterdir()} == {".ipynb", ".key"}
    wrong = room.solved(predict="def predict(x, w, b): return x @ w")
    for student, name, notebook in [("blank", SAMPLE, room.blank), ("ann", "renamed", wrong)]:
        (folder := room.root / "submitted" / student / SAMPLE).mkdir(parents=True)
        (folder / f"{name}.ipynb").write_text(json.dumps(notebook), encoding="utf-8")
    nbgrader("autograde", SAMPLE)
    nbgrader("generate_feedback", SAMPLE)
    with room.gradebook() as book:
        assert [book.find_submission(SAMPLE, student).score for student in ("blank", "ann")] == [0, 4 + 35 + 2 + 10]
    assert [path.name for path in (room.root / "feedback" / "ann" / SAMPLE).iterdir()] == [f"{SAMPLE}.html"]
    marks = room.grade(room.root / "submitted", "--force")
    assert sum(scores(marks["ann"]).values()) == 51
