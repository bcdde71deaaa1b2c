"""Asking, from a notebook, why an answer is wrong. The search runs in another process, to keep the kernel safe."""

import time

from coursekit.diagnosis.asking import SECONDS, Helper, with_diagnosis
from coursekit.diagnosis.subject import Diagnosis
from coursekit.diagnosis.worker import request_for
from coursekit.judging.verdicts import Verdict
from coursekit.loading.programs import Program
from coursekit.student.handout import Handout
from coursekit.student.rehearsal import graders_job

LEAST_SECONDS = 1.5  # With less, a search would only be stopped.


class StillStarting(Exception):
    pass


class Diagnostician:
    def __init__(self, handout: Handout) -> None:
        self._handout, self._known = handout, dict[tuple[str, ...], Diagnosis | None]()
        self._helper: Helper | None = None

    def warm_up(self) -> Helper:
        """The frameworks take seconds to import, so the process starts before it is needed."""
        if not self._helper or not self._helper.is_running:
            self._helper = Helper(graders_job(self._handout, [], {}))
        return self._helper

    def stop(self) -> None:
        if self._helper:
            self._helper.stop()

    def explain(self, verdict: Verdict, program: Program) -> Verdict:
        in_order = sorted(program.statements, key=lambda one: one.position)
        sources = list(dict.fromkeys(one.cell_source for one in in_order))
        if (question := (verdict.exercise, *sources)) not in self._known:
            deadline, helper = time.monotonic() + SECONDS, self.warm_up()
            if not helper.is_ready(SECONDS - LEAST_SECONDS):
                if helper.is_running:
                    raise StillStarting
                return verdict
            key = self._handout.key.exercises[verdict.exercise]
            request = request_for(key, bool(verdict.hint), sources, verdict.stage)
            request["seconds"] = min(request["seconds"], deadline - time.monotonic() - 0.5)
            self._known[question] = helper.answer(sources, request, deadline - time.monotonic())
            self.warm_up()
        return with_diagnosis(verdict, self._known[question])
