"""Teams, drops, adjustments, and the totals that they lead to."""

import pytest
from classroom import BLANK_QUESTIONS, PENALISED, RIGHT, SAMPLE, STRICT, TWO_DAYS_LATE, read_csv

from autograder.results.term_totals import weighted_total

ROSTER = "id,name\nann,Ann Lee\nbob,Bob Ray\ncy,Cy Poe\n"


def term_totals(room, *titles):
    room.course("totals")
    return {row["id"]: [row[title] for title in titles] for row in read_csv(room.root / "exports" / "totals.csv")}


def test_a_team_is_marked_once_and_each_member_spends_their_own_late_days(room):
    room.configure(f"{STRICT}[extra_late_days]\ncy = 1")
    room.course("roster", room.write("class.csv", ROSTER))
    room.grade(room.hand_in("cy"))
    room.mark("cy", why_outliers=10, why_bias=0)
    room.course("teams", SAMPLE, room.write("teams.csv", "team,id\nA,bob\na,cy\n"))
    room.course("times", SAMPLE, "cy", TWO_DAYS_LATE)
    assert room.totals() == {"ann": "", "bob": "60", "cy": "80"}
    room.course("override", SAMPLE, "cy", "predict", "10", "--reason", "Hard-coded.")
    assert set(room.grade(room.inbox)) == {"bob", "cy"}
    assert room.totals() == {"ann": "", "bob": "54", "cy": "72"}
    with room.gradebook() as book:
        assert len(book.assignment_submissions(SAMPLE)) == 1
    assert "Free late days left: 0 of 1. Used: 1 on line_fit." in room.feedback("cy")
    assert "Free late days left: 0 of 0." in room.feedback("bob")
    room.course("drop", "cy")
    assert room.totals() == {"ann": "", "bob": "54"}
    room.course("drop", "cy", "--undo")
    room.course("teams", SAMPLE, "--clear")
    assert room.totals() == {"ann": "", "bob": "", "cy": "72"}


def test_two_members_hand_in_and_nothing_tells_who_was_last(room):
    room.course("teams", SAMPLE, room.write("teams.csv", "member 1,member 2\nann,bob\n"))
    reply = room.course("grade", SAMPLE, room.hand_in("ann", **BLANK_QUESTIONS), room.hand_in("bob"))
    assert "nothing tells who was last" in reply.err
    room.course("discard", SAMPLE, "ann")
    room.grade()
    assert room.totals() == {"ann": RIGHT, "bob": RIGHT}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Teams, spring;\n\nGroup Name; Student ID\nA;ann\nA ;BOB\n;\n", "utf-8-sig"),
        ("Team\tMember 1\tMember 2\tMember 3\r\nA\tann\tbob\t\r\n", "utf-16"),
        ('team,members\nA,"ann, bob"\n', "utf-8"),
        ("team,members\nA,ann,bob\n", "utf-8"),
        ('"Group Code","User Name","Student Id"\n"A","ann",""\n"A","bob",""\n', "utf-8"),
    ],
)
def test_a_file_of_teams_however_it_was_saved(room, text, encoding):
    room.course("roster", room.write("class.csv", ROSTER))
    assert "A ann, bob" in " ".join(room.course("teams", SAMPLE, room.write("t.csv", text, encoding)).out.split())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("team,id\nA,ann\nB,ann\n", "in both A and B"),
        ("team,id\nA,ann\nA,bbo\n", "bbo of A is not on the roster"),
        ("team,id\nA,ann\n,bob\n", "names no team"),
        ("id,name\nann,Ann\n", "no header row"),
        ("group,id\n" + "".join(f"Monday,s{number}\n" for number in range(13)), "more than 12 members"),
    ],
)
def test_a_slip_in_a_file_of_teams_changes_nothing(room, text, cause):
    room.course("roster", room.write("class.csv", ROSTER + "".join(f"s{number},\n" for number in range(13))))
    assert cause in room.attempt("teams", SAMPLE, room.write("t.csv", text)).err
    assert f"Teams in {SAMPLE}: 0." in room.course("teams", SAMPLE).out


def test_a_student_who_drops_comes_back_with_all_marks(room):
    room.configure(f"{STRICT}[extensions]\n{SAMPLE}.ann = 2027-02-06")
    room.course("roster", room.write("class.csv", ROSTER))
    room.grade(room.hand_in("ann"), room.hand_in("bob", **BLANK_QUESTIONS))
    room.mark("ann", "Well argued.", why_outliers=10, why_bias=0)
    room.course("times", SAMPLE, "ann", TWO_DAYS_LATE)
    room.course("drop", "ann")
    room.course("roster", room.write("class.csv", ROSTER))
    room.course("times", SAMPLE, room.write("t.csv", f"id,time\nann,{TWO_DAYS_LATE}\nbob,{TWO_DAYS_LATE}\n"))
    assert room.totals() == {"bob": PENALISED, "cy": ""}
    assert list(term_totals(room)) == ["bob", "cy"]
    assert "has dropped the course" in room.attempt("times", SAMPLE, "ann", "on-time").err
    room.course("drop", "ann", "--undo")
    assert (room.totals()["ann"], "Well argued." in room.feedback("ann")) == ("80", True)


def test_adjustments_come_after_the_penalty_and_follow_a_student_onto_the_roster(room):
    room.configure(STRICT)
    room.grade(room.download({"Ann Lee_11_assignsubmission_file/x.zip": room.unwritten()}))
    room.course("times", SAMPLE, "11", TWO_DAYS_LATE)
    for amount, total in [("-200", "0"), ("none", PENALISED), ("-50%", "27"), ("+2,5", "56.5"), ("+2,5", "56.5")]:
        room.course("adjust", SAMPLE, "11", amount, "--reason", "Found a <typo>.")
        assert room.totals() == {"11": total}
    room.course("roster", room.write("class.csv", ROSTER))
    room.course("adjust", SAMPLE, "everyone", "+1", "--reason", "The server was down.")
    assert room.totals() == {"ann": "57.5", "bob": "", "cy": ""}
    page = room.feedback("ann")
    assert all(
        words in page for words in ["90 earned − 36 for lateness", "+2.5: Found a &lt;typo&gt;.", "+1: The server"]
    )
    for arguments, words in [
        (["ann", "5", "--reason", "x"], "like +5"),
        (["ann", "+inf", "--reason", "x"], "like +5"),
        (["ann", "+5"], "--reason"),
        (["nobody", "+5", "--reason", "x"], "no student"),
    ]:
        assert words in room.attempt("adjust", SAMPLE, *arguments).err


def test_a_total_waits_for_whatever_is_in_doubt(term):
    term.configure("[due]\none = 2027-02-05\ntwo = 2027-03-05")
    term.course("roster", term.write("class.csv", ROSTER))
    assert "Nothing is graded yet" in term.attempt("totals").err
    term.grade(term.hand_in("ann", **BLANK_QUESTIONS), term.hand_in("bob"), term.hand_in("cyy"))
    assert term_totals(term, "one", "two", "total") == {
        "ann": ["90", "", "90"],
        "bob": ["", "", ""],
        "cy": ["", "", ""],
    }
    term.course("discard", "one", "cyy")
    term.course("times", "one", "bob", TWO_DAYS_LATE)
    assert term_totals(term, "total", "late_days_used") == {"ann": ["90", "0"], "bob": ["", "2"], "cy": ["0", "0"]}
    term.course("adjust", "one", "bob", "excused", "--reason", "Ill.")
    assert term_totals(term, "late_days_left", "notes")["bob"] == ["5", "one: excused."]
    term.configure("[weights]\ntwo = 1")
    assert "lacks one" in term.attempt("totals").err


@pytest.mark.parametrize(
    ("shares", "drop_lowest", "expected"),
    [
        ({"a": 1, "b": 0.5, "c": 0.25}, 0, (45.83, [])),
        ({"a": 0.5, "b": 0.5, "c": 1}, 1, (87.5, ["b"])),
        ({"a": 0.2, "b": 1.1}, 5, (110, ["a"])),
        ({"a": 1, "b": None}, 1, (None, [])),
    ],
)
def test_the_weighted_total(shares, drop_lowest, expected):
    assert weighted_total(shares, {"a": 1, "b": 2, "c": 3}, drop_lowest) == expected
