"""The cells that have been run since the kernel started."""

import inspect
import sys
from typing import Any

from IPython.core.getipython import get_ipython

from coursekit.notebook.cells import Cell

_cell_ids: dict[str, str] = {}  # By source. JupyterLab and VS Code send them.


def note_cell_ids() -> None:
    if (shell := get_ipython()) and _note not in shell.events.callbacks["pre_run_cell"]:
        shell.events.register("pre_run_cell", _note)


def _note(run: Any) -> None:
    _cell_ids[run.raw_cell.rstrip("\n")] = str(run.cell_id or "")


def cells_run() -> list[Cell]:
    """Each cell as it was last run, in that order. In a script, the script."""
    if not (shell := get_ipython()) or not shell.history_manager:
        return [Cell(inspect.getsource(sys.modules["__main__"]))]
    latest: dict[str, Cell] = {}
    for source in reversed(shell.history_manager.input_hist_raw):
        cell_id = _cell_ids.get(source, "")
        latest.setdefault(cell_id or source, Cell(source, cell_id))
    return list(latest.values())[::-1]
