"""Running the public cases under the grader's rules: in a process of their own, with its limits and its packages."""

from dataclasses import replace

from coursekit.diagnosis.faulty_parts import blame_parts
from coursekit.diagnosis.known_outcomes import with_hint
from coursekit.judging.key import ExerciseKey
from coursekit.judging.verdicts import Verdict, best_verdict
from coursekit.loading.own_modules import COURSE_PACKAGES, imported_names
from coursekit.notebook.cells import Cell
from coursekit.running.jobs import Job
from coursekit.running.limits import Limits
from coursekit.running.supervisor import run_job
from coursekit.student.handout import Handout

# What every installation of the grader has, besides what the handout itself imports.
GRADERS_PACKAGES = {"IPython", "jaxtyping", "matplotlib", "numpy", "scipy", "sklearn", "tqdm", "typing_extensions"}
SLOW_LAPTOP = 2


def graders_job(handout: Handout, cells: list[Cell], own: dict[str, bytes]) -> Job:
    """With no cases yet."""
    key, shipped = handout.key, handout.shipped
    packages = {*GRADERS_PACKAGES, *COURSE_PACKAGES, *key.frameworks, *["keras"] * ("tensorflow" in key.frameworks)}
    packages |= {name.partition("/")[0].removesuffix(".py") for name in [*shipped, *own]}
    packages |= imported_names("\n".join(cell.source for cell in key.cells)) - {"google"}
    limits = Limits(seconds=SLOW_LAPTOP * Limits.seconds)
    return Job(shipped, own, key.frameworks, cells, key.cells, {}, limits, sorted(packages))


def as_the_grader_will(handout: Handout, cells: list[Cell], own: dict[str, bytes]) -> dict[str, Verdict]:
    def judged(*keys: ExerciseKey) -> dict[str, Verdict]:
        runs = run_job(replace(graders_job(handout, cells, own), cases={key.name: key.cases for key in keys}))
        return {key.name: with_hint(key, *best_verdict(key, runs[key.name].outcomes)) for key in keys}

    exercises = handout.key.exercises
    found = judged(*exercises.values())
    return {
        name: blame_parts(exercises[name], verdict, found, lambda key: judged(key)[key.name])
        for name, verdict in found.items()
    }
