"""Marking in a real browser, against a formgrader that the test starts on loopback."""

import base64
import io
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from browsing import needs_a_browser, serving
from classroom import BIN, SAMPLE, Classroom
from matplotlib.figure import Figure
from nbformat.v4 import new_markdown_cell
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.expected_conditions import alert_is_present
from selenium.webdriver.support.wait import WebDriverWait

pytestmark = needs_a_browser
RUN = "window.hacked=1"
TAG = f"<img src=x onerror={RUN}><script>{RUN}</script>"
HOSTILE_TEXT = "\n\n".join(
    [
        *(TAG, f"${TAG}$", f"`{TAG}`", f"# {TAG}", f"[a](javascript:{RUN})", f"[b]: javascript:{RUN}", "[b]"),
        *(f"<javascript:{RUN}>", rf"$\href{{javascript:{RUN}}}{{c}}$", f'![x" onload="{RUN}](attachment:a.png)'),
        *(f'```x"onmouseover="{RUN}\ncode\n```', f"```mermaid\n{TAG}\n```", "# &lt;img src=x onerror=" + RUN + "&gt;"),
        r"Still readable: $a<b$ and $\sigma_q^2$.",
    ]
)
ACTIVE = """return [...document.querySelectorAll('#notebook-container *, main *, body > section *')].filter(element =>
    element.matches('script:not(#score-boxes)') ||
    [...element.attributes].some(a => /^on/.test(a.name) || /^javascript/i.test(a.value))
).map(element => element.outerHTML)"""


def picture():
    png = io.BytesIO()
    Figure((1, 1)).savefig(png, format="png")
    return base64.b64encode(png.getvalue()).decode()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    room = Classroom.with_sample(tmp_path_factory.mktemp("formgrader") / "course")
    room.course("roster", room.write("class.csv", f'id,name\nann,Ann Lee\neve,"{TAG}, {TAG}"\n'))
    hostile = room.solved(why_bias=HOSTILE_TEXT, predict=f"def predict(x, w, b):\n    raise ValueError({TAG!r})")
    hostile.cells.append(new_markdown_cell(HOSTILE_TEXT))
    bundles = [{"text/html": TAG}, {"application/javascript": RUN}, {"image/svg+xml": f"<svg onload='{RUN}'/>"}]
    bundles += [
        {"image/png": f'" onerror="{RUN}'},
        {"image/png": picture(), "text/plain": f'"{TAG}'},
        {"text/plain": TAG},
    ]
    plot = next(cell for cell in hostile.cells if "plots.show" in cell.source)
    plot.outputs = [{"output_type": "display_data", "data": data, "metadata": {"width": TAG}} for data in bundles]
    room.grade(room.hand_in("ann"), room.hand_in("eve", hostile))
    with serving([BIN / "course", "mark", "--no-browser", "--port"], room.root, "marker") as address:
        yield room, address


def open_submission(served, browser, student):
    room, address = served
    with room.gradebook() as book:
        submission = book.find_submission_notebook(SAMPLE, SAMPLE, student).id
    driver = browser(f"{address}/formgrader/submissions/{submission}/?token=marker")
    WebDriverWait(driver, 60).until(lambda _: driver.find_elements(By.CSS_SELECTOR, "#why_bias.needs_manual_grade"))
    return driver


def test_two_markers_work_on_one_submission_at_once(served, browser):
    room, _ = served
    first, second = (open_submission(served, browser, "ann") for _ in range(2))
    assert "Rubric: half for the origin" in first.find_element(By.ID, "notebook").text
    first.find_element(By.ID, "why_outliers").send_keys("99", Keys.TAB)
    WebDriverWait(first, 60).until(alert_is_present()).accept()
    assert room.exported()["ann"]["why_outliers"] == ""
    first = open_submission(served, browser, "ann")
    first.find_element(By.ID, "why_outliers").send_keys("9", Keys.TAB)
    second.find_element(By.ID, "why_bias").send_keys("5,5", Keys.TAB)
    second.find_element(By.ID, "why_bias-comment").send_keys("Centring *too*.", Keys.TAB)
    room.grade("--force")
    WebDriverWait(None, 60).until(lambda _: "Centring <em>too</em>" in room.feedback("ann"))
    assert room.exported()["ann"]["total"] == "104.5"


def test_no_kernel_starts_for_a_students_notebook(served):
    request = Request(f"{served[1]}/api/kernels", b"{}", {"Authorization": "token marker"})
    with pytest.raises(HTTPError, match="403"):
        build_opener(ProxyHandler({})).open(request, timeout=60)


def test_student_text_and_outputs_run_no_script(served, browser):
    room, address = served
    driver = open_submission(served, browser, "eve")
    assert len(driver.find_elements(By.CSS_SELECTOR, "#notebook img[src^='data:image/png']")) == 1
    room.course("feedback", SAMPLE), room.course("report", SAMPLE)
    pages = [room.root / "feedback" / "eve" / SAMPLE / f"{SAMPLE}.html", room.root / "reports" / f"{SAMPLE}.html"]
    for page in [driver.current_url, f"{address}/formgrader/manage_students", *(page.as_uri() for page in pages)]:
        driver.get(page)
        WebDriverWait(driver, 60).until(lambda _: "hacked" in driver.page_source)
        assert driver.execute_script(ACTIVE) == []
        assert driver.execute_script("return window.hacked") is None
