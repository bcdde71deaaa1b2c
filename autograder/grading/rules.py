"""All that results depend on, besides the attempts. Each worker gets one copy."""

import re
from collections.abc import Sequence
from types import ModuleType

from autograder.grading.assessment import Terms
from autograder.grading.trained_result import Measurer
from autograder.releasing.mark_scheme import MarkScheme
from autograder.releasing.record import release_of
from autograder.source.fingerprint import code_behind, engine_fingerprint, files_fingerprint
from autograder.store.files import digest
from autograder.store.records import Finding, Release
from coursekit.errors import CourseError
from coursekit.notebook.cells import PARSING
from coursekit.notebook.editions import CASES
from coursekit.running import wire
from coursekit.running.limits import Limits

Findings = dict[str, Finding]


class Rules:
    """A basis is a digest of all that one part of a result depends on. While it is the same, that part stands."""

    def __init__(self, scheme: MarkScheme, limits: Limits, releases: Sequence[Release], conditions: str) -> None:
        self.scheme, self.releases, self.conditions = scheme, releases, conditions
        self.terms = Terms(scheme.public, scheme.shipped, limits, release_of(scheme.public), releases)
        self.measurer = Measurer(scheme.public.trained, self._trained_module)
        self.by_code: dict[str, Findings] = {}  # What this worker has found so far.
        self._measured_by = self._trained_file()
        self.exercise_bases = _exercise_bases(scheme, limits)
        self.weights_basis = self._weights_basis()
        self.notebook_basis = digest(repr([engine_fingerprint(), scheme.notebook_file, releases]).encode())

    def _trained_file(self) -> bytes:
        path = self.scheme.solution.folder / "trained.py"
        return path.read_bytes() if path.exists() else b""

    def _trained_module(self) -> ModuleType:
        if self._trained_file() != self._measured_by:
            raise CourseError("this machine has another trained.py, or none")
        with PARSING:
            return self.scheme.solution.module("trained")

    def _weights_basis(self) -> str:
        """trained.py may read any file, but the usual ones only by name."""
        solution, scheme = self.scheme.solution, self.scheme
        own = [CASES, "mistakes.py", f"{solution.name}.py", f"{solution.name}.ipynb"]
        reads_those = any(name.partition(".")[0].encode() in re.findall(rb"\w+", self._measured_by) for name in own)
        files = files_fingerprint(solution.folder, leave_out=[] if reads_those else own)
        return digest(repr([engine_fingerprint(), scheme.public.trained, files]).encode())[:16]


def _exercise_bases(scheme: MarkScheme, limits: Limits) -> dict[str, str]:
    """Points, prose and other exercises are no part of one."""
    shared = repr([engine_fingerprint(), limits, scheme.shipped | {CASES: b""}, scheme.public.cells]).encode()
    calls = code_behind(scheme.shipped[CASES].decode(), list(scheme.public.exercises))
    own = {
        name: wire.dumps([key.exercises[name].as_json() | {"points": 0} for key in (scheme.secret, scheme.public)])
        + calls[name].encode()
        for name in scheme.public.exercises
    }
    return {
        name: digest(b"".join([shared, *(own[part] for part in [name, *exercise.joins])]))[:16]
        for name, exercise in scheme.public.exercises.items()
    }
