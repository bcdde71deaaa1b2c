"""The report points at answers that share what is rare in the class."""

from classroom import SAMPLE

from autograder.results.likeness import alike, runs_of

LONG = '''def predict(x, w, b):
    """One prediction per row of x."""
    answers = np.zeros(len(x), dtype="float64")
    for row in range(x.shape[0]):
        running = 0.0  # I could not get matmul to work <b>at all</b>
        for column in reversed(range(x.shape[1])):
            running = running + float(x[row][column]) * float(w[column])
        if not np.isfinite(running):
            raise ValueError("overflow in row " + str(row))
        answers[row] = sum([running, float(np.asarray(b).item())])
    assert answers.ndim == 1 and answers.shape[0] == len(list(x))
    return np.array([value * 1.0 for value in answers.tolist()], dtype=x.dtype)
'''
DISGUISED = LONG.replace("running", "acc").replace("answers", "out").replace('"', "'").replace("(row))", "(row),\n)")


def pairs(sources):
    answers = {"predict": {str(at): runs_of(source, True) for at, source in enumerate(sources)}}
    return [(one.first, one.second) for one in alike(answers.items())]


def test_the_same_answer_is_listed_where_it_is_rare_and_not_where_it_is_common():
    short = ["def predict(x, w, b):\n    return x @ w + b"] * 28
    assert pairs([LONG, DISGUISED, *short]) == [("0", "1")]
    assert pairs([LONG] * 15 + short[:15]) == []
    assert pairs(["def predict(:", "", "\0(" * 1000, *short[:2]]) == []


def test_the_report_shows_a_pair_side_by_side_and_changes_no_mark(room):
    for student, answers in {"ann": {"predict": LONG}, "bob": {"predict": DISGUISED}, "cy": {}, "di": {}}.items():
        room.hand_in(student, why_bias="", why_outliers="", **answers)
    room.grade(room.inbox)
    room.course("report", SAMPLE)
    page = (room.root / "reports" / f"{SAMPLE}.html").read_text(encoding="utf-8")
    assert page.count("<summary><b>") == page.count("<b>ann</b> and <b>bob</b>: predict") == 1
    assert "<b>at all" not in page
    assert set(room.totals().values()) == {"90"}
    room.course("teams", SAMPLE, room.write("teams.csv", "team,id\nA,ann\nA,bob\n"))
    room.course("report", SAMPLE)
    assert "<summary><b>" not in (room.root / "reports" / f"{SAMPLE}.html").read_text(encoding="utf-8")
