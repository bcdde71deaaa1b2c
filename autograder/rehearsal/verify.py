"""`course verify`: does the solution get full marks, the blank notebook none, and every mistake its hint?

Each is handed in as a generated zip, and graded in a scratch gradebook by the very code of `course grade`.
"""

import ast
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from nbformat import NotebookNode, v4

from autograder.authoring import Mistake
from autograder.grading.grader import Grader
from autograder.grading.run import Options
from autograder.intake.enrolment import class_of
from autograder.intake.uploads import find_uploads
from autograder.rehearsal.generated_class import filled_in, right_answers, write_zip
from autograder.releasing.keys import PUBLIC_SEED, make_key
from autograder.releasing.mark_scheme import MarkScheme
from autograder.releasing.record import released_prompts
from autograder.releasing.student_notebook import student_notebook
from autograder.sandbox.launcher import CannotConfine
from autograder.source.course import Course
from autograder.source.pairing import notebook_bytes
from autograder.source.slips import require_sound
from autograder.source.solution import Solution
from autograder.store.database import Store, open_store
from autograder.store.records import Finding
from coursekit.errors import CourseError
from coursekit.judging.key import Key
from coursekit.loading.definitions import Definitions
from coursekit.loading.programs import Reading
from coursekit.notebook.code import code_cells
from coursekit.notebook.editions import in_edition
from coursekit.notebook.saved import read_notebook

FIRST_SEED = 1
SOLUTION, BLANK = "solution", "blank"


@dataclass(frozen=True)
class Verified:
    exercise: str
    points: float
    mistakes: int
    alternatives: int
    faults: list[str]


@dataclass(frozen=True, eq=False)
class Variant:
    """Another answer to one exercise: a known mistake, or a correct one from the file of answers."""

    exercise: str
    label: str
    mistake: Mistake | None = None


def verify(course: Course, solution: Solution, seeds: int = 1, answers: Path | None = None) -> list[Verified]:
    require_sound(solution, released_prompts(course, solution))
    notebook, others = student_notebook(solution, course.settings), _read_answers(answers, solution.edition)
    public = make_key(solution, notebook, PUBLIC_SEED)
    mistaken = [Variant(one.exercise, one.name, one) for one in solution.mistakes if one.exercise in solution.answers]
    labels = [getattr(node, "name", "") for node in ast.parse(others).body]
    correct = [Variant(name, label) for name in solution.answers for label in labels if label.startswith(f"{name}__")]
    faults: dict[str, list[str]] = {name: [] for name in solution.answers}
    grouped = [group for kind in (mistaken, correct) for group in _grouped(solution, notebook, public, kind, others)]
    groups = {SOLUTION: list[Variant]()} | {f"variants-{number}": group for number, group in enumerate(grouped)}
    notebooks = {name: _with_variants(solution, notebook, group, others) for name, group in groups.items()}
    with _scratch_store() as store:
        for seed in range(FIRST_SEED, FIRST_SEED + seeds):
            scheme = MarkScheme(
                solution, notebook_bytes(notebook), make_key(solution, notebook, seed), public, str(seed)
            )
            found = _graded(course, store, scheme, notebooks | {BLANK: notebook})
            for exercise, fault in _faults(solution, groups, found):
                faults[exercise] += [fault] * (fault not in faults[exercise])
    mistakes, alternatives = (Counter(one.exercise for one in kind) for kind in (mistaken, correct))
    return [Verified(name, solution.points[name], mistakes[name], alternatives[name], faults[name]) for name in faults]


def _faults(
    solution: Solution, groups: dict[str, list[Variant]], found: dict[str, dict[str, Finding]]
) -> Iterator[tuple[str, str]]:
    for name in solution.answers:
        if (right := found[SOLUTION][name]).credit != 1:
            yield name, f"The solution does not get full marks from the grader: {right.detail}"
        if (blank := found[BLANK][name]).credit != 0 or not re.match("Not written|Fix ", blank.message):
            yield name, f"The blank stub is not seen as unwritten: {blank.detail or blank.message}"
    for sender, group in groups.items():
        for variant in group:
            finding, mistake = found[sender][variant.exercise], variant.mistake
            if not mistake and finding.credit != 1:
                yield variant.exercise, f"The correct answer {variant.label} fails: {finding.detail}"
            elif mistake and (finding.mistake != mistake.name or mistake.hint not in finding.message):
                yield variant.exercise, f"The mistake '{mistake.name}' does not get its hint: {finding.message}"


def _read_answers(path: Path | None, edition: str) -> str:
    try:
        ast.parse(text := in_edition(path.read_text(encoding="utf-8"), edition, keep_line_numbers=True) if path else "")
    except (OSError, SyntaxError, ValueError) as error:
        raise CourseError(f"{path}: {error}") from error
    return text


def _with_variants(
    solution: Solution, released: NotebookNode, variants: Sequence[Variant], others: str
) -> NotebookNode:
    sources = right_answers(solution)
    for variant in variants:
        if variant.mistake:
            sources[variant.exercise] = variant.mistake.apply(solution.answers[variant.exercise])
        else:
            others = re.sub(rf"\b{variant.label}\b", variant.exercise, others)
    notebook = filled_in(released, sources)
    notebook.cells += [v4.new_code_cell(others, id="others")] * any(not variant.mistake for variant in variants)
    return notebook


def _grouped(
    solution: Solution, released: NotebookNode, key: Key, variants: Sequence[Variant], others: str
) -> list[list[Variant]]:
    """Variants share a notebook where neither's exercise uses the other's."""
    groups: list[dict[Variant, set[str]]] = []
    for variant in variants:
        name, data = variant.exercise, v4.writes(_with_variants(solution, released, [variant], others)).encode()
        program = Reading(Definitions(code_cells(read_notebook(data), key.template)), name).program()
        uses = {*key.exercises[name].joins, *(bound for one in program.statements for bound in one.binds)}
        apart = (group for group in groups if not any(one.exercise in uses or name in group[one] for one in group))
        if (group := next(apart, None)) is None:
            groups.append(group := {})
        group[variant] = uses | {name}
    return [list(group) for group in groups]


@contextmanager
def _scratch_store() -> Iterator[Store]:
    with tempfile.TemporaryDirectory(prefix="course-verify-") as folder, open_store(Path(folder)) as store:
        yield store


def _graded(
    course: Course, store: Store, scheme: MarkScheme, notebooks: dict[str, NotebookNode]
) -> dict[str, dict[str, Finding]]:
    name = scheme.public.assignment
    zips = [write_zip(store.root / f"{sender}.zip", {f"{name}.ipynb": one}) for sender, one in notebooks.items()]
    try:
        Grader(course, store, scheme, Options(diagnose=False)).grade(find_uploads(course, name, zips, []))
    except CannotConfine:  # It is all the staff's own code.
        Grader(course, store, scheme, Options(confined=False, diagnose=False)).grade(())
    found = {}
    for student in class_of(store, name).values():
        result = student.counting and store.results.get(name, student.counting.id)
        if not result or not result.findings:
            raise CourseError(f"{name} cannot be graded: {result.fault if result else student.attempts[-1].refusal}")
        found[student.id] = result.findings
    return found
