"""What is not worked out twice must be what it would have been."""

import subprocess
import sys
from unittest import mock

import pytest
from classroom import FULL, SAMPLE, scores

from autograder.grading import exercises, marking_copy
from autograder.intake import unpacking
from autograder.results import feedback, similar_answers
from autograder.sandbox import executors
from autograder.store.database import open_store
from autograder.store.gradebook import Gradebook
from autograder.workers import usable_cores
from coursekit.running.children import CHILD_ENVIRONMENT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Confinement needs Linux.")
SUMMED = "def squared_error(guess, target):\n    return sum((a - b) ** 2 for a, b in zip(guess, target))"


def watching(module, name):
    return mock.patch.object(module, name, wraps=getattr(module, name))


def test_a_known_mistake_and_a_blank_are_told_without_a_run_on_the_public_cases(room):
    room.hand_in("ann", squared_error=SUMMED), room.hand_in("bob", room.blank)
    with watching(executors, "run_submission") as run:
        foreseen = room.grade(room.inbox, "--no-hints")
    assert [len(call.args[0].cases) for call in run.call_args_list].count(4) == 2
    assert {name for call in run.call_args_list if len(call.args[0].cases) < 4 for name in call.args[0].cases} <= {
        "model_error"
    }
    assert "Should more rows mean more error?" in foreseen["ann"]["squared_error"]["message"]
    with mock.patch.object(exercises, "_foreseen", return_value=None):
        assert room.grade("--force", "--no-hints") == foreseen


def test_a_zip_that_was_seen_is_opened_again_only_if_its_copy_is_damaged(room):
    room.grade(room.hand_in("ann"))
    (copy,) = room.root.glob(".course/attempts/*/*/*.ipynb")
    with watching(unpacking, "choose_files") as choose:
        room.grade(room.inbox)
        assert not choose.called
        copy.write_text("{}", encoding="utf-8")
        assert scores(room.grade(room.inbox, "--force")["ann"]) == FULL
        assert choose.call_count == 1


def test_worker_processes_take_in_a_download_as_threads_do(room):
    files = {f"s{at}_{100 + at}_{5000 + at}_a.zip": room.zipped(why_bias=f"Reason {at}.") for at in range(12)}
    download = room.download(files | {"late_200_6000_a.zip": b"not a zip"})
    with watching(unpacking, "choose_files") as choose, watching(marking_copy, "marking_copy") as make:
        marks = room.grade(download, "--jobs", "3")
    assert (choose.called, make.called) == (False, False)  # In this process.
    assert [scores(one) == FULL for one in marks.values()] == [True] * 12 + [False]
    assert "Graded 0 now" in room.course("grade", SAMPLE, download, "--jobs", "1").out
    assert len([*room.root.glob(".course/attempts/*/*")]) == 12


def test_a_regrade_makes_the_markers_copy_again_only_where_it_would_differ(room):
    room.grade(room.hand_in("ann"), room.hand_in("bob", squared_error=SUMMED), "--no-hints")
    room.edit("cases.py", "rows in (1, 5)", "rows in (1, 6)")
    with watching(marking_copy, "marking_copy") as make:
        kept = room.grade("--no-hints")
    copies = {path: path.read_bytes() for path in room.root.glob("autograded/*/*/*.ipynb")}
    assert make.call_count == 1
    assert room.grade("--force", "--no-hints") == kept
    for path in room.root.glob(".course/marking/*/*"):
        assert path.read_bytes() in copies.values()
        path.unlink()
    assert room.grade("--no-hints") == kept
    assert "Your code" in room.feedback("ann")


def test_feedback_is_written_again_where_a_mark_changed_or_the_page_did(room, monkeypatch):
    room.grade(*(room.hand_in(student) for student in ("ann", "bob", "cy")))
    monkeypatch.setattr(feedback, "PAGES_WORTH_A_PROCESS", 1)
    with watching(feedback, "feedback_page") as page:
        by_processes = room.feedback("cy")
    assert page.called == (usable_cores() == 1)
    monkeypatch.setattr(feedback, "PAGES_WORTH_A_PROCESS", 20)
    room.mark("ann", "Say more.", why_outliers=6)
    (room.root / "feedback" / "cy" / SAMPLE / f"{SAMPLE}.html").write_text("lost", encoding="utf-8")
    with watching(feedback, "feedback_page") as page:
        assert "Say more." in room.feedback("ann")
        assert room.feedback("cy") == by_processes
    assert [call.args[-1].student.id for call in page.call_args_list] == ["ann", "cy"]


def test_answers_are_compared_again_only_after_a_new_hand_in(room):
    room.grade(room.hand_in("ann"), room.hand_in("bob"))
    with watching(similar_answers, "compare") as compare:
        for _ in range(2):
            room.course("report", SAMPLE)
        room.grade(room.hand_in("bob", why_bias="Second thoughts."))
        room.course("report", SAMPLE)
    assert [call.args[1]["bob"]["why_bias"] == "Second thoughts." for call in compare.call_args_list] == [False, True]


def test_a_mark_from_nbgrader_is_taken_in_again_after_a_rollback(room):
    room.grade(room.hand_in("ann"))
    room.mark("ann", why_outliers=6)
    with open_store(room.root) as store:
        with pytest.raises(KeyError), store.transaction():
            Gradebook(store, SAMPLE).take_in()
            raise KeyError
        Gradebook(store, SAMPLE).take_in()
        assert [given.points for log in store.marks.all(SAMPLE).values() for given in log] == [6]


def test_preparing_to_fork_starts_no_thread():
    """A child would wait for it for ever."""
    code = """
import os, coursekit.tensorflow_calls as first, coursekit.torch_calls as second
from tensorflow.python.util.pywrap_xla_ops import get_cpu_kernel_names
first.prepare_to_fork(), second.prepare_to_fork()
os._exit(10 * len(os.listdir("/proc/self/task")))
"""
    assert subprocess.run([sys.executable, "-c", code], env=CHILD_ENVIRONMENT, capture_output=True).returncode == 10
