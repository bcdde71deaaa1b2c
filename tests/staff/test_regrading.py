import re
from unittest import mock

import pytest
from classroom import FULL, SAMPLE, npz, scores

from autograder.grading import assessment
from autograder.rehearsal.generated_class import write_zip

NEARLY = "def squared_error(guess, target):\n    return 1.01 * np.mean((guess - target) ** 2)"


@pytest.fixture
def marked(room):
    room.grade(room.hand_in("ann", squared_error=NEARLY), room.hand_in("bob"))
    for student in ("ann", "bob"):
        room.mark(student, "Say more.", why_outliers=6, why_bias=8)
    return room


def test_a_loosened_tolerance_reaches_everyone_and_markers_work_survives(marked):
    marked.course("override", SAMPLE, "ann", "predict", "19,5", "--reason", "Copied from the board.")
    marked.edit("cases.py", '"squared_error", pairs, call', '"squared_error", pairs, call, rtol=0.05')
    assert "has changed since it was graded" in marked.course("export", SAMPLE).err
    output = marked.course("grade", SAMPLE).out
    assert "squared_error: 7 → 35 of 35" in output
    assert "Changed for bob" not in output
    assert marked.exported()["ann"]["total"] == str(19.5 + 35 + 2 + 10 + 15 + 6 + 8)
    page = marked.feedback("ann")
    assert "Copied from the board." in page
    assert "Say more." in page
    marked.course("override", SAMPLE, "ann", "predict", "auto", "--reason", "It was not.")
    assert marked.exported()["ann"]["predict"] == "20"


def test_changed_points_keep_a_markers_share(marked):
    marked.edit(f"{SAMPLE}.py", '"points": 12', '"points": 4')
    marked.edit(f"{SAMPLE}.py", '"points": 20', '"points": 28')
    assert scores(marked.grade()["bob"], ["why_outliers", "predict"]) == {"why_outliers": 2, "predict": 28}
    with marked.gradebook() as book:
        submission = book.find_submission(SAMPLE, "bob")
        assert (submission.score, submission.max_score) == (108, 110)


def test_a_void_exercise_gives_everyone_its_points(marked):
    marked.configure(f'[void]\n{SAMPLE} = ["squared_error"]')
    assert [marked.exported()["ann"][name] for name in ("squared_error", "model_error")] == ["35", "10"]
    assert "squared_error: 7 → 35 of 35 (void)" in marked.course("grade", SAMPLE).out
    marked.configure("")
    assert marked.exported()["ann"]["squared_error"] == "7"


def test_old_handouts_grade_after_cells_are_dropped_and_marks_return_with_them(marked):
    source = marked.root / "solutions" / SAMPLE / f"{SAMPLE}.py"
    whole, old_handout = source.read_text(encoding="utf-8"), marked.hand_in("late")
    cells = re.split(r"(?m)^(?=# %%)", whole.replace("figsize=(3, 2)", "figsize=(4, 2)"))
    kept = [cell for cell in cells if not re.search("absolute_error|why_bias|Question 2", cell)]
    source.write_text("".join(kept), encoding="utf-8")
    marked.course("release")
    assert set(marked.grade(old_handout)["late"]) == FULL.keys() - {"absolute_error"} | {"why_outliers"}
    assert marked.exported()["bob"]["total"] == "86"
    marked.course("report", SAMPLE)
    assert "outside the stubs" not in (marked.root / "reports" / f"{SAMPLE}.html").read_text(encoding="utf-8")
    source.write_text(whole, encoding="utf-8")
    marked.grade()
    assert marked.exported()["bob"]["total"] == "104"


def test_only_a_changed_written_answer_is_marked_again(marked):
    output = marked.course("grade", SAMPLE, marked.hand_in("bob", why_bias="Second thoughts.")).out
    assert "why_bias: the answer changed" in output
    row = marked.exported()["bob"]
    assert (row["why_outliers"], row["why_bias"], row["total"]) == ("6", "", "")
    with marked.gradebook() as book:
        grade = book.find_grade("why_bias", SAMPLE, SAMPLE, "bob")
        assert (grade.manual_score, grade.needs_manual_grade) == (8, True)


def test_going_back_to_an_attempt_brings_back_its_marks(marked):
    marked.grade(marked.hand_in("stranger", marked.blank))
    assert "--force" in marked.attempt("match", SAMPLE, "stranger.zip", "bob").err
    marked.course("match", SAMPLE, "stranger.zip", "bob", "--force")
    assert marked.exported()["bob"]["predict"] == "0"
    marked.grade(marked.hand_in("ann", why_bias="Second thoughts."))
    for student in ("ann", "bob"):
        marked.course("discard", SAMPLE, student)
    assert {student: row["total"] for student, row in marked.exported().items()} == {"ann": "68", "bob": "104"}


def test_feedback_gives_the_hint_and_no_solution_or_rubric(room):
    room.grade(room.hand_in("ann", predict="def predict(x, w, b):\n    return np.dot(x, w)"))
    assert "Must every line pass through the origin?" in (page := room.feedback("ann"))
    handed_back = page + (room.root / "autograded/ann" / SAMPLE / f"{SAMPLE}.ipynb").read_text(encoding="utf-8")
    assert not re.search(r"Rubric|outweigh|weighted|https?://", handed_back)


def test_the_report_finds_mistakes_clusters_and_results_too_good(room):
    for student in ("ann", "bob"):
        room.hand_in(student, predict="def predict(x, w, b): return x @ w", squared_error=NEARLY)
    room.hand_in("cy", squared_error=NEARLY.replace("1.01", "3"))
    write_zip(room.inbox / "dee.zip", room.files() | {f"{SAMPLE}_weights.npz": npz(w=[2.0])})
    room.grade(room.inbox)
    room.course("report", SAMPLE)
    page = (room.root / "reports" / f"{SAMPLE}.html").read_text(encoding="utf-8")
    sections = {part.split("<")[0]: " ".join(re.sub(r"<[^>]*>", " ", part).split()) for part in page.split("<h2>")}
    assert "predict 4 12 / 20 50%" in sections["Exercises"]
    assert sections["Most common mistakes"].endswith("predict bias left out 2 ann, bob")
    clusters = sections["Shared wrong answers that no known mistake explains"]
    assert (clusters.count("squared_error"), "model_error" in clusters, clusters[-10:]) == (1, False, "2 ann, bob")
    assert "dee has 0, which is better" in sections["Trained results to look at"]


def test_a_change_to_one_exercises_cases_runs_that_exercise_alone(room):
    room.grade(room.hand_in("ann"))
    room.edit("cases.py", '"absolute_error", pairs', '"absolute_error", lambda rng: pairs(rng)[1:]')
    with mock.patch.object(assessment, "exercise_findings", wraps=assessment.exercise_findings) as findings:
        assert scores(room.grade()["ann"]) == FULL
        room.edit("cases.py", "answer(*inputs.values())", "answer(*list(inputs.values()))")
        room.grade()
    assert [call.args[3] for call in findings.call_args_list if call.args[3]] == [["absolute_error"], [*FULL][:4]]
