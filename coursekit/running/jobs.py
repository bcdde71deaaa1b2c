"""All that a child process is told. It never holds what a secret case expects."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from coursekit.notebook.cells import Cell
from coursekit.notebook.files import write_atomically
from coursekit.running import wire
from coursekit.running.limits import Limits
from coursekit.spec import Inputs

JOB_FILE = "job.json"
OWN_FOLDER = "own modules"


@dataclass(frozen=True)
class Job:
    shipped: dict[str, bytes]  # `cases.py` and the other files of the handout.
    own_modules: dict[str, bytes]
    frameworks: list[str]
    cells: list[Cell]
    released: list[Cell]
    cases: dict[str, list[Inputs]]
    limits: Limits = field(default_factory=Limits)
    packages: list[str] | None = None  # At home: those that the grader is sure to have. Its sandbox is imitated then.
    done: int = 0  # How many programs an earlier child has run.
    requests: list[dict[str, Any]] = field(default_factory=list)  # In place of cases: wrong answers to diagnose.

    def write(self, folder: Path) -> None:
        own = {f"{OWN_FOLDER}/{name}": data for name, data in self.own_modules.items()}
        for name, data in (self.shipped | own).items():
            write_atomically(folder / name, data)
        stored = vars(self) | {"shipped": {}, "own_modules": {}, "limits": vars(self.limits)}
        stored |= {name: [vars(cell) for cell in stored[name]] for name in ("cells", "released")}
        (folder / JOB_FILE).write_bytes(wire.dumps(stored))


def read_job(folder: Path) -> Job:
    stored = wire.loads((folder / JOB_FILE).read_bytes())
    stored |= {name: [Cell(**cell) for cell in stored[name]] for name in ("cells", "released")}
    return Job(**stored | {"limits": Limits(**stored["limits"])})
