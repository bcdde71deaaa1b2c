"""Two evenings in JupyterLab, in a real browser."""

import zipfile

import nbformat
from browsing import needs_a_browser, serving
from classroom import BIN, SAMPLE
from nbformat.v4 import new_code_cell
from selenium.webdriver.support.wait import WebDriverWait

pytestmark = needs_a_browser
LAB = [BIN / "jupyter", "lab", "--no-browser", "--allow-root", "--expose-app-in-browser", "--LabApp.news_url="]
LAB += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate", "--port"]
PANEL = "window.jupyterapp?.shell.currentWidget"
RUN_CELL = f"""
const [words, source, done] = arguments, notebook = {PANEL}.content;
notebook.activeCellIndex = notebook.widgets.findIndex(
    cell => cell.model.type == "code" && cell.model.sharedModel.getSource().includes(words));
const cell = notebook.activeCell.model;
if (source) cell.sharedModel.setSource(source);
jupyterapp.commands.execute("notebook:run-cell").then(() => done(cell.outputs.toJSON()));
"""


def test_an_unsaved_edit_and_a_restart(room, desk, browser):
    def run(words, source=None):
        outputs = driver.execute_async_script(RUN_CELL, words, source)
        return "\n".join(
            "".join(output.get("data", {}).get("text/plain", output.get("ename", ""))) for output in outputs
        )

    def do(action):
        driver.execute_async_script(f"{action}.then(() => arguments[0]())")

    # Beside a fuller notebook, so that only the kernel's word tells which one is open.
    nbformat.write(room.solved(), desk / f"{SAMPLE}.ipynb")
    notebook = room.solved(why_bias="", predict="def predict(x, w, b):\n    return x @ w")
    notebook.cells[-1].source = notebook.cells[-1].source.replace('student_id=""', 'student_id="ann"')
    notebook.cells.insert(-1, new_code_cell("# Wide: " + "x" * 92))
    nbformat.write(notebook, desk / "mine.ipynb")
    with serving(LAB, desk, "student") as address:
        driver = browser(f"{address}/lab/tree/mine.ipynb?token=student")
        driver.set_script_timeout(120)
        is_idle = f"return {PANEL}?.sessionContext?.kernelDisplayStatus == 'idle'"
        WebDriverWait(driver, 120).until(lambda _: driver.execute_script(is_idle))
        do("jupyterapp.commands.execute('notebook:run-all-cells')")
        run("def predict", "def predict(x, w, b):\n    return x @ w + b")
        assert run('check("predict")').startswith("✓")
        assert run("hand_in(").startswith("✗ NOT AS YOU LAST RAN IT: `predict`.")
        do(f"{PANEL}.context.save()")
        do(f"{PANEL}.sessionContext.restartKernel()")
        assert "✓ Upload" in run("hand_in(")
        assert b"return x @ w + b" in zipfile.ZipFile(desk / "ann.zip").read(f"{SAMPLE}.ipynb")
        run("start(")
        assert "65/65" in run("summary()")
        run("def predict", "df predict(x, w, b): pass")
        assert run('check("predict")').startswith("✗")
        run("# Wide")
        editor = f"const box = {PANEL}.content.activeCell.node.querySelector('.cm-scroller');"
        width, needed = driver.execute_script(f"{editor} return [box.clientWidth, box.scrollWidth]")
        assert 0 < needed <= width
