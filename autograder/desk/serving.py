"""`course mark`: JupyterLab, for the sake of nbgrader's formgrader alone."""

import os
from typing import Any

from jupyter_server.serverapp import ServerApp
from jupyter_server.services.kernels.kernelmanager import AsyncMappingKernelManager
from jupyterlab.labapp import LabApp
from tornado.web import HTTPError

from autograder.source.course import Course

OPTIONS = [
    "--LabApp.default_url=/formgrader/gradebook",
    # Otherwise a link to one submission logs the marker in for that page alone, and no mark can be saved.
    "--IdentityProvider.cookie_options=path=/",
    # With no kernel to run it in, a student's notebook can be opened but not run with the marker's rights.
    "--ServerApp.kernel_manager_class=autograder.desk.serving.NoKernels",
    "--ServerApp.allow_root=True",
]


class NoKernels(AsyncMappingKernelManager):
    async def start_kernel(self, **_: Any) -> str:  # type: ignore[override]
        raise HTTPError(403, "Students' code runs only in `course grade`, where it is confined.")


def serve(course: Course, port: int, browser: bool) -> None:
    os.chdir(course.root)
    ServerApp.init_signal = lambda self: None  # type: ignore[method-assign]  # Ctrl-C ends it like any command.
    LabApp.launch_instance([*OPTIONS, f"--port={port}", *([] if browser else ["--no-browser"])])
