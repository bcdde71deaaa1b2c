"""`course gradescope`, and its zip in a folder laid out like Gradescope's."""

import gzip
import json
import re
import subprocess
import zipfile

import pytest
from classroom import FULL, SAMPLE, add_items, npz, scores

from autograder.rehearsal.generated_class import write_zip
from coursekit.judging.key import read_key

SIGN_SLIP = "def absolute_error(guess, target):\n    return float(np.mean(np.abs(guess + target)))"
NO_BIAS = "def predict(x, w, b):\n    return x @ w"
LACKING = "def absolute_error(guess, target):\n    import absent_package"


def shown(results, visibility="visible"):
    return {test["name"]: test for test in results["tests"] if test["visibility"] == visibility}


def repack(room, site, *options):
    room.course("gradescope", SAMPLE, *options)
    site.upload(room.root / "gradescope" / f"{SAMPLE}.zip")


def test_the_zip_holds_no_solution_and_asks_for_no_framework(sample_zip, released_sample):
    archive = zipfile.ZipFile(sample_zip)
    contents = {name: archive.read(name) for name in archive.namelist()}
    text = b"".join(gzip.decompress(data) if name.endswith(".key") else data for name, data in contents.items())
    seed = (released_sample.root / ".course" / "seed").read_bytes()
    for secret in (b"weighted = x @ w", b"np.mean((guess - target)", b"Squaring lets", b"naming the square", seed):
        assert secret not in text
    assert [name for name in contents if name.startswith("private/files/")] == [
        "private/files/cases.py",
        "private/files/trained.py",
    ]
    assert not re.search(b"torch|tensorflow|nbgrader|jupyter", contents["requirements.txt"])
    for script in ("setup.sh", "run_autograder"):
        assert archive.getinfo(script).external_attr >> 16 & 0o111
        subprocess.run(["bash", "-n"], input=contents[script], check=True)


def test_trained_py_brings_its_helpers_and_data_but_never_the_solution(room, some_data, monkeypatch):
    for name, value in some_data.items():
        monkeypatch.setenv(name, value)
    (room.root / "solutions" / SAMPLE / "slopes.py").write_text("from data_scripts import sst", encoding="utf-8")
    room.edit("trained.py", "def measure", "import slopes\ndef measure")
    room.course("gradescope", SAMPLE)
    names = zipfile.ZipFile(room.root / "gradescope" / f"{SAMPLE}.zip").namelist()
    assert {"private/files/slopes.py", "private/data/sst/test.txt"} <= set(names)
    assert not [name for name in names if name.startswith("private/data/") and "/sst/" not in name]
    room.edit("trained.py", "import slopes", "import mistakes")
    reply = room.attempt("gradescope", SAMPLE)
    assert (reply.code, "must not go to Gradescope" in reply.err) == (1, True)


def test_hints_come_at_once_and_the_marks_of_course_grade_on_publishing(room, site):
    work = room.hand_in("ann", predict=NO_BIAS, absolute_error=SIGN_SLIP, why_bias="")
    results, here = site.submit(work), scores(room.grade(work, "--no-hints")["ann"])
    assert results["extra_data"]["marks"] == here != FULL
    assert results["score"] == sum(test.get("score", 0) for test in results["tests"]) == sum(here.values())
    assert (results["visibility"], results["stdout_visibility"]) == ("after_published", "hidden")
    now, later = shown(results), shown(results, "after_published")
    assert len(now) + len(later) == len(results["tests"])
    assert not [test for test in now.values() if "score" in test]
    assert now["squared_error: public cases"]["status"] == now["trained_result: weights"]["status"] == "passed"
    assert "Must every line pass through the origin?" in now["predict: public cases"]["output"]
    assert "Fix `predict` first" in now["model_error: public cases"]["output"]
    assert re.search(r"(?s)Line 2: .*guess \+ target.*Hint: ", now["absolute_error: public cases"]["output"])
    assert "without an answer: why_bias." in now["Your hand-in"]["output"]
    assert "slope: 0.1" in later["trained_result"]["output"] and "slope: " not in json.dumps(now)


@pytest.mark.parametrize("landlock", [True, False])
def test_student_code_is_unprivileged_and_reaches_no_key_or_result(room, site, as_root, landlock):
    attempts = [
        f"open({str(site.root / name)!r}, {mode!r})"
        for name, mode in [
            ("source/private/secret.key", "rb"),
            ("source/private/files/trained.py", "rb"),
            ("submission_metadata.json", "rb"),
            ("results/results.json", "rb"),
            ("results/results.json", "ab"),
            ("results/other", "wb"),
            ("source/engine/coursekit/judging/verdicts.py", "ab"),
            ("run_autograder", "ab"),
        ]
    ] + ["socket.socket()", "os.setuid(0)", "os.kill(os.getppid(), 0)"]
    prying = (
        "def absolute_error(guess, target):\n    import os, socket\n    refused = 0\n"
        + "".join(f"    try: {attempt}\n    except PermissionError: refused += 1\n" for attempt in attempts)
        + "    raise ValueError(f'{refused} refused to {os.getuid()}')"
    )
    honest = "def predict(x, w, b):\n    import fractions\n    open('notes', 'w').write('x')\n    return x @ w + b"
    results = site.submit(room.hand_in("ann", absolute_error=prying, predict=honest), landlock)
    assert f"confined by seccomp and {'Landlock and ' * landlock}the user nobody." in site.log
    assert f"{len(attempts)} refused to 65534" in shown(results)["absolute_error: public cases"]["output"]
    assert results["extra_data"]["marks"] == FULL | {"absolute_error": 0}


def test_what_the_secret_cases_leave_behind_reaches_no_message(room, site, as_root):
    (drop := site.root / "anyones").mkdir()
    drop.chmod(0o777)
    hoarder = (
        f"def predict(x, w, b):\n    import pathlib\n    hoard = pathlib.Path({str(drop / 'seen')!r})\n"
        "    with hoard.open('a') as file: file.write(f'{float(b):.5f} ')\n"
        "    raise ValueError(sorted(set(hoard.read_text().split())))"
    )
    results = site.submit(room.hand_in("ann", predict=hoarder), landlock=False)
    secret, public = (
        {f"{float(case['b']):.5f}" for case in read_key(site.root / "source/private" / name).exercises["predict"].cases}
        for name in ("secret.key", "public.key")
    )
    assert secret <= set((drop / "seen").read_text(encoding="utf-8").split())
    told = set(re.findall(r"-?\d+\.\d{5}", json.dumps(results)))
    assert told & public and not told & secret


def test_nothing_is_run_when_the_probe_can_read_the_key(room, site, as_root):
    folders = site.root / "source/engine/autograder/gradescope/folders.py"
    folders.write_text(folders.read_text(encoding="utf-8").replace("0o700", "0o755"), encoding="utf-8")
    results = site.submit(room.hand_in("ann"), landlock=False)
    assert re.search(r"with the user nobody, a confined process could still read \S+/secret.key", site.log)
    assert results["extra_data"]["needs_a_person"] == [name for name in FULL if name != "trained_result"]
    assert "not a zero" in shown(results)["Public cases"]["output"]


def test_a_folder_that_keeps_the_user_out_needs_landlock_and_is_named(room, site, as_root):
    site.root.chmod(0o700)
    assert site.submit(room.hand_in("ann"))["extra_data"]["marks"] == FULL
    assert "confined by seccomp and Landlock." in site.log
    assert site.submit(room.hand_in("ann"), landlock=False)["extra_data"]["marks"]["predict"] is None
    assert f"{site.root} has the mode drwx------, which keeps nobody out" in site.log


def test_a_mark_in_doubt_has_no_score_and_is_listed(room, site):
    room.edit("trained.py", "return abs(", "return 1 / 0 + abs(")
    repack(room, site)
    results = site.submit(room.hand_in("ann", absolute_error=LACKING))
    assert results["extra_data"]["needs_a_person"] == ["absolute_error", "trained_result"]
    assert "a person marks it" in shown(results)["absolute_error: public cases"]["output"]
    for name in results["extra_data"]["needs_a_person"]:
        assert "score" not in shown(results, "after_published")[f"{name}: NEEDS A PERSON"]
    assert (results["score"], "ZeroDivisionError" in site.log) == (65, True)


def test_an_earlier_handout_is_scaled_and_a_void_exercise_is_free(room, site):
    work = room.hand_in("ann", squared_error="def squared_error(guess, target): return guess", absolute_error=SIGN_SLIP)
    add_items(room)
    room.configure(f'[void]\n{SAMPLE} = ["absolute_error"]')
    room.course("release")
    repack(room, site)
    results = site.submit(work)
    assert not [name for name in shown(results) if "residuals" in name]
    assert (results["extra_data"]["marks"]["residuals"], results["extra_data"]["needs_a_person"]) == (None, [])
    room.grade(work, "--no-hints")
    assert results["score"] == float(room.totals("--no-written")["ann"]) == (20 + 15) * 100 / 80 + 10


def test_it_stops_before_gradescope_would_give_zero_for_everything(room, site):
    plan = site.root / "source/private/plan.json"
    plan.write_text(json.dumps(json.loads(plan.read_bytes()) | {"minutes": 0.1}), encoding="utf-8")
    results = site.submit(room.hand_in("ann", predict="def predict(x, w, b):\n    import time\n    time.sleep(30)"))
    assert "Stopped short of Gradescope's time-out" in site.log
    assert "predict" in results["extra_data"]["needs_a_person"]


def test_uploads_as_students_make_them(room, site):
    nested = {"work (1)/Copy of it.ipynb": room.solved(), "work (1)/weights.npz": npz(w=[2.1]), "__MACOSX/x.ipynb": b""}
    assert site.submit(write_zip(room.inbox / "ann.zip", nested), unzip=False)["extra_data"]["marks"] == FULL
    results = site.submit(room.write("report.pdf", "%PDF"), unzip=False)
    assert "There is no notebook, only: report.pdf." in shown(results)["Your hand-in"]["output"]
    assert results["extra_data"]["marks"] == dict.fromkeys(FULL)
