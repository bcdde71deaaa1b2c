import zipfile
from contextlib import ExitStack

import pytest
from classroom import SAMPLE
from jupyter_client.manager import KernelManager


class Kernel:
    """A real one, driven as JupyterLab drives it."""

    def __init__(self, folder, variables):
        self.manager = KernelManager()
        self.manager.kernel_spec.argv[0] = "python"
        self.manager.start_kernel(cwd=str(folder), **{"env": variables} if variables else {})
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(timeout=120)

    def run(self, source, cell_id=None, interrupt_at=None):
        """Returns all that the cell shows."""
        content = {"code": source, "silent": False, "store_history": True, "user_expressions": {}}
        request = self.client.session.msg("execute_request", content, metadata={"cellId": cell_id} if cell_id else {})
        self.client.shell_channel.send(request)
        shown = ""
        while True:
            message = self.client.get_iopub_msg(timeout=120)
            content = message["content"]
            if message["parent_header"].get("msg_id") != request["header"]["msg_id"]:
                continue
            if content.get("execution_state") == "idle":
                return shown
            shown += content.get("text") or content.get("data", {}).get("text/plain", "") or content.get("ename", "")
            if interrupt_at and interrupt_at in shown:
                interrupt_at = self.manager.interrupt_kernel()

    def run_until(self, notebook, words=None):
        """Runs the cells above the first that has these words."""
        shown = ""
        for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
            if words and words in cell.source:
                break
            shown += self.run(cell.source, cell.id) + "\n"
        return shown

    def close(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)


@pytest.fixture
def desk(room, tmp_path):
    """The unzipped handout, in a folder with spaces and accents."""
    with zipfile.ZipFile(room.root / "handouts" / f"{SAMPLE}.zip") as handout:
        handout.extractall(tmp_path / "Übungen 100%")
    return tmp_path / "Übungen 100%" / SAMPLE


@pytest.fixture
def new_kernel(desk):
    with ExitStack() as stack:

        def start(variables=None):
            stack.callback((kernel := Kernel(desk, variables)).close)
            return kernel

        yield start
