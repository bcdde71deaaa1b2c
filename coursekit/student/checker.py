"""Verdicts in a live notebook: by the cells that have been run, and where one has not, by the saved notebook."""

import io
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from functools import cached_property

from coursekit.diagnosis.faulty_parts import blame_parts
from coursekit.diagnosis.known_outcomes import with_hint
from coursekit.errors import CourseError
from coursekit.judging.key import ExerciseKey
from coursekit.judging.verdicts import Verdict, best_verdict
from coursekit.loading.definitions import Definitions
from coursekit.loading.programs import Program, Reading, orders_of, programs_for
from coursekit.notebook.cells import Cell
from coursekit.notebook.code import code_cells
from coursekit.notebook.files import import_file
from coursekit.notebook.saved import SavedCell
from coursekit.running.answers import STAND_INS, run_answer
from coursekit.spec import Exercise
from coursekit.student.diagnosing import Diagnostician
from coursekit.student.handout import Handout


class Work:
    """The student's code at one moment."""

    def __init__(self, handout: Handout, run: Sequence[Cell], notebook: Sequence[SavedCell]) -> None:
        self.notebook, self._key, self._run = notebook, handout.key, run
        self._saved = code_cells(notebook, handout.key.template)
        self._in_kernel = Definitions(run, history=True)

    @cached_property
    def _with_stand_ins(self) -> Definitions:
        done = {mark for cell in self._run for mark in (cell.id, cell.source.strip()) if mark}
        waiting = [cell for cell in self._saved if cell.id not in done and cell.source.strip() not in done]
        return Definitions(self._run, waiting, history=True)

    @cached_property
    def _as_saved(self) -> list[Definitions]:
        return orders_of(self._saved, self._key.cells)

    def has_run(self, name: str) -> bool:
        in_kernel = self._in_kernel
        return bool(in_kernel.bindings(name)) or name in in_kernel.broken or any(cell.id == name for cell in self._run)

    def programs(self, name: str) -> list[Program]:
        # An answer that was not run may build on one that was mended and run, but not saved yet.
        return programs_for(
            name, [self._with_stand_ins] if self.has_run(name) else [*self._as_saved, self._with_stand_ins]
        )

    def provided(self, name: str) -> Program:
        """A function that the handout gave, with the student's answers in it."""
        return Reading(Definitions(self._run, [*self._key.cells, *self._saved], history=True), name).program()

    def not_run(self, name: str) -> list[str]:
        """What the answer needs that the saved notebook has and the kernel lacks: itself, or else its helpers."""
        if not self.has_run(name):
            return [name] if self._as_saved[0].is_written(name) else []
        needed = {bound for statement in self.programs(name)[0].statements for bound in statement.binds}
        return sorted(bound for bound in needed if not self.has_run(bound))

    def unsaved(self) -> list[str]:
        """The answers, and what they use, that were last run in another form than the saved notebook has."""
        saved, sources = self._as_saved[0], {cell.source.strip() for cell in [*self._saved, *self._key.cells]}
        texts = {statement.text for statement in saved.statements if not statement.is_untouched_stub}
        differing: dict[str, None] = {}
        for name in filter(self.has_run, self._key.exercises):
            program = self.programs(name)[0]
            differing |= {lost: None for lost, cell in program.broken.items() if cell.source.strip() not in sources}
            for statement in (one for one in program.statements if one.text not in texts and not one.is_untouched_stub):
                differing |= dict.fromkeys(sorted(statement.binds | statement.changes))
            # A stub that was run, and an answer that was then typed and saved but not run.
            if saved.is_written(name) and not self._in_kernel.is_written(name):
                differing[name] = None
        return list(differing)


class Checker:
    def __init__(self, handout: Handout) -> None:
        self.handout, self.key = handout, handout.key
        self._remembered: dict[tuple[object, ...], Verdict] = {}
        self.diagnostician = Diagnostician(handout)

    @cached_property
    def exercises(self) -> dict[str, Exercise]:
        assignment = import_file(self.handout.code_folder / "cases.py", self.key.edition).ASSIGNMENT
        return {exercise.name: exercise for exercise in assignment.exercises}

    def verdict(self, work: Work, name: str, afresh: bool = False) -> Verdict:
        """Runs the answer only if it has changed, or `afresh`, which also lets it print."""
        if name not in self.key.exercises:
            raise CourseError(f"There is no exercise '{name}'. There are: {', '.join(self.key.exercises)}.")
        key = self.key.exercises[name]
        verdict = self._judged(work, key, afresh)
        parts = {} if verdict.passed else {part: self._judged(work, self.key.exercises[part]) for part in key.joins}
        return blame_parts(key, verdict, parts, lambda other: self._judged(work, other))

    def _judged(self, work: Work, key: ExerciseKey, afresh: bool = False) -> Verdict:
        programs, exercise = work.programs(key.name), self.exercises[key.name]
        state = (key.name, STAND_INS in key.cases[0], *(program.fingerprint for program in programs))
        if afresh or state not in self._remembered:
            with redirect_stdout(sys.stdout if afresh else io.StringIO()), redirect_stderr(io.StringIO()):
                outcomes = [run_answer(one, exercise, key.cases, self.key.frameworks) for one in programs]
            self._remembered[state] = with_hint(key, *best_verdict(key, outcomes))
        return self._remembered[state]
