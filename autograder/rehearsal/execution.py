"""Run a staff notebook from top to bottom."""

import copy
import os
import re
from collections.abc import Mapping
from pathlib import Path

from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode

from coursekit.errors import CourseError


def execute(
    notebook: NotebookNode, folder: Path, quick: bool, environment: Mapping[str, str] | None = None
) -> NotebookNode:
    """Returns a copy with outputs. Files that the notebook saves land in `folder`."""
    notebook = copy.deepcopy(notebook)
    for cell in notebook.cells if quick else []:
        cell.source = re.sub(r"^QUICK = False", "QUICK = True", cell.source, flags=re.MULTILINE)
    client = NotebookClient(notebook, resources={"metadata": {"path": str(folder)}})
    client.km = client.create_kernel_manager()
    # This interpreter, even if a kernel of the same name is installed for another.
    client.km.kernel_spec.argv[0] = "python"  # type: ignore[union-attr]
    try:
        with (folder / "kernel.log").open("wb") as log:
            return client.execute(env=os.environ | dict(environment or {}), stderr=log, cleanup_kc=True)
    except (CellExecutionError, DeadKernelError) as error:
        raise CourseError(f"The notebook stopped:\n{str(error)[-3000:]}") from error
