"""The desk in Chromium, against servers that the tests start on loopback."""

import re
import sqlite3
import threading
from contextlib import closing

import nbformat
import pytest
from browsing import DeskServer, chromium, needs_a_browser
from classroom import SAMPLE
from nbformat.v4 import new_markdown_cell
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait
from werkzeug.serving import make_server

pytestmark = needs_a_browser
RUN = "window.hacked=1"
TAG = f"<img src=x onerror={RUN}><script>{RUN}</script>"
HOSTILE_TEXT = "\n\n".join(
    [
        *(TAG, f"${TAG}$", rf"$\text{{{TAG}}}$", f"`{TAG}`", f"# {TAG}", f"[a](javascript:{RUN})"),
        *(f"[b]: javascript:{RUN}", "[b]", f"<javascript:{RUN}>", rf"$\href{{javascript:{RUN}}}{{c}}$"),
        *(f'![x" onload="{RUN}](attachment:a.png)', f'```x"onmouseover="{RUN}\ncode\n```', f'<b onclick="{RUN}">b</b>'),
        *(f'<a href="$x" onclick="{RUN}$">a</a>', '</div></div><div id="score" data-do="full" style="position:fixed">'),
    ]
)
ACTIVE = """return [...document.querySelectorAll('body *')].filter(element =>
    element.matches('script, .prose [id], .prose [data-do], .prose div[style]') ||
    [...element.attributes].some(a => /^on/.test(a.name) || /^javascript/i.test(a.value))
).map(element => element.outerHTML)"""


class Page:
    def __init__(self, driver):
        self.driver = driver

    def visit(self, server, who, item="why_outliers", key=""):
        self.driver.get(server.address)
        if self.text("#marker") != who:
            if not self.text("#name-title"):
                self.find("#marker").click()
            self.find("[name=who]").clear()
            self.find("[name=who]").send_keys(who, Keys.ENTER)
            self.wait("#marker", who)
        self.driver.get(f"{server.address}&a={SAMPLE}&item={item}#{key}")
        return self.wait("#whose", " of ") if item.startswith("why") else self

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        script = (
            "const node = document.querySelector(arguments[0]); return node?.checkVisibility() ? node.innerText : ''"
        )
        return self.driver.execute_script(script, selector)

    @property
    def key(self):
        return self.find("#answer").get_attribute("data-key")

    def press(self, *keys):
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()
        return self

    def until(self, condition):
        WebDriverWait(None, 60, 0.02).until(lambda _: condition())
        return self

    def wait(self, selector, text):
        return self.until(lambda: text in self.text(selector))

    def move(self, *keys):
        before = self.key
        return self.press(*keys).until(lambda: self.key != before)


@pytest.fixture(scope="module")
def drivers():
    with chromium() as first, chromium() as second:
        yield first, second


@pytest.fixture
def kim(drivers):
    return Page(drivers[0])


@pytest.fixture
def server(marker):
    """In this process, which has imported everything already."""
    desk = marker().desk
    started = make_server("127.0.0.1", 0, desk.app, threaded=True)
    started.address = f"http://127.0.0.1:{started.port}/?token={desk.token}"
    threading.Thread(target=started.serve_forever, args=[0.02]).start()
    yield started
    started.shutdown()


@pytest.fixture
def command(room):
    with DeskServer(room.root) as started:
        yield started


def scores(room, item="why_outliers"):
    return sorted(float(row[item]) for row in room.exported().values() if row[item])


def test_an_evening_by_keyboard(room, server, kim):
    first = kim.visit(server, "Kim").key
    assert "Squaring lets" in kim.text(".context")
    kim.move("1", "3", Keys.ENTER).move("s", Keys.ENTER).move("f", "2", "2", "1", Keys.ENTER)
    assert scores(room) == [0, 6, 8, 8]
    kim.move("z").wait("#news", "Undone").wait("#score", "12")
    kim.press("a", "1", Keys.ENTER).wait("#slip", "marked from 0 to 12")
    kim.press(Keys.BACKSPACE, "-1,5").move(Keys.ENTER)
    kim.press("i").wait("#item-title", "Rubric").press(
        "-1", Keys.TAB, "Vague.", Keys.TAB, "Say more.", Keys.TAB, Keys.ENTER
    )
    kim.wait("#rubric", "Vague.").wait("#score", "0").press("1", "c", "Nearly *there*.", Keys.ESCAPE, Keys.ENTER)
    kim.wait("#news", "Every answer to this question is marked")
    assert scores(room) == [0, 5, 8, 8, 10.5]
    assert (
        sum("Say more." in (page := room.feedback(one)) and "<em>there" in page for one in ("ann", "bob", "cy", "di"))
        == 1
    )
    kim.press("w").until(lambda: "(" in kim.text("#whose"))
    kim.press("n").wait("#sheet", "def predict").press("n").press("l").wait("#sheet", "Student")
    kim.press("#4").until(lambda: kim.text("#listing tbody").count("Kim") == 1).press(Keys.ESCAPE)
    kim.visit(server, "Kim", key=first).wait("#total", "8 / 12 by Kim")

    kim.visit(server, "Kim", "why_bias").press("99", Keys.ENTER).wait("#slip", "Not saved")
    assert scores(room, "why_bias") == []
    kim.press(Keys.BACKSPACE * 2).move("5,5", Keys.ENTER).move("0", Keys.ENTER)
    assert scores(room, "why_bias") == [0, 5.5]

    before = scores(room, "predict")
    kim.visit(server, "Kim", "predict").find("[name=points]").send_keys("15", Keys.TAB, "Misled.", Keys.ENTER)
    kim.wait("#status", "Saved for 2")
    assert scores(room, "predict").count(15) == 2
    kim.find("#undo").click()
    kim.wait("#status", "Undone")
    assert scores(room, "predict") == before


def test_two_markers_on_one_answer(room, server, kim, drivers):
    kim.visit(server, "Kim")
    lou = Page(drivers[1]).visit(server, "Lou")
    assert lou.key != kim.key
    lou.driver.get(kim.driver.current_url)
    lou.wait("#also-open", "Kim has this answer open")
    kim.press("1").wait("#status", "Saved")
    lou.press("2", "3", Keys.ENTER).wait("#stop-text", "It stands at: 6 (#1), by Kim")
    lou.press("1", Keys.ENTER)  # In haste.
    assert ("Yours was" in lou.text("#stop-text"), scores(room)) == (True, [0, 6])
    lou.find("[value=mine]").click()
    lou.wait("#total", "by Lou")
    kim.press("z").wait("#stop-text", "by Lou")
    kim.find("[value=theirs]").click()
    assert [box.is_selected() for box in kim.driver.find_elements(By.CSS_SELECTOR, "#rubric input")][:2] == [
        False,
        True,
    ]
    assert scores(room) == [0, float(lou.text("#score"))]

    lou.visit(server, "Lou", "why_bias", kim.visit(server, "Kim", "why_bias").key).press("3")
    kim.move("7", Keys.ENTER)
    lou.press(Keys.ENTER).wait("#stop-text", "It stands at: 7").press(Keys.ESCAPE).move(Keys.ENTER)
    assert scores(room, "why_bias") == [7]


def test_a_server_that_is_killed_in_the_middle_of_a_save(room, command, kim):
    server = command
    key, journal = kim.visit(server, "Kim").key, room.root / "gradebook.db-journal"
    with closing(sqlite3.connect(room.root / "gradebook.db", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM grade").fetchall()  # The save can be written, and cannot be committed.
        kim.press("1").until(journal.exists)
        assert kim.text("#status") == "Not saved yet"
        server.kill()
    kim.wait("#trouble", "Not saved").press("2", "c", "Typed in the dark.", Keys.ESCAPE, Keys.ENTER)
    assert (kim.key, kim.text("#score"), scores(room)) == (key, "10", [0])
    server.start()
    kim.wait("#status", "Saved")
    server.kill()
    assert (kim.text("#trouble"), scores(room)) == ("", [0, 10])

    kim.press("3").wait("#trouble", "Not saved")
    closing_tab = kim.driver.current_window_handle
    kim.driver.switch_to.new_window()
    new_tab = kim.driver.current_window_handle
    kim.driver.switch_to.window(closing_tab), kim.driver.close(), kim.driver.switch_to.window(new_tab)
    server.start()
    kim.visit(server, "Kim").wait("#status", "Saved")
    assert (kim.key, kim.find("#comment").get_attribute("value"), scores(room)) == (key, "Typed in the dark.", [0, 12])


def test_a_regrade_while_marking(room, server, kim, marker):
    kim.visit(server, "Kim", key=marker().open("ann")["answer"]["key"])
    room.edit(f"{SAMPLE}.py", "np.mean(np.abs(", "np.sum(np.abs(")
    room.grade()
    kim.press("1").wait("#status", "Saved")
    room.grade(room.hand_in("ann", why_outliers="Second thoughts."))
    kim.press("2").wait("#stop-text", "The answer has changed")
    kim.find("[value=theirs]").click()
    assert ("Second thoughts." in kim.text("#answer"), kim.text("#score"), scores(room)) == (True, "–", [0])
    assert "6 (#1) for an earlier answer" in kim.text("#history")
    kim.find("#history button").click()
    kim.wait("#total", "by Kim")
    assert scores(room) == [0, 6]


def test_what_students_and_markers_write_runs_no_script(room, server, kim, marker):
    room.course("roster", room.write("class.csv", f'id,name\neve,"{TAG}, {TAG}"\n'))
    hostile = room.solved(why_bias=HOSTILE_TEXT, predict=f"def predict(x, w, b):\n    raise ValueError({TAG!r})")
    hostile.cells.append(new_markdown_cell(HOSTILE_TEXT))
    bundles = [{"text/html": TAG}, {"application/javascript": RUN}, {"image/svg+xml": f"<svg onload='{RUN}'/>"}]
    bundles += [
        {"image/png": f'" onerror="{RUN}'},
        {"image/png": "iVBORw0KGgo=", "text/plain": f'"{TAG}'},
        {"text/plain": TAG},
    ]
    plot = next(cell for cell in hostile.cells if "plots.show" in cell.source)
    plot.outputs = [{"output_type": "display_data", "data": data, "metadata": {"width": TAG}} for data in bundles]
    room.grade(room.hand_in("eve", hostile))
    other = marker(TAG[:60], "why_bias")
    other.edit(0, points=1, for_marker=HOSTILE_TEXT, for_student=HOSTILE_TEXT)
    other.mark("eve", 1, comment=HOSTILE_TEXT)

    def is_inert():
        kim.until(lambda: "hacked" in kim.driver.page_source)
        return (kim.driver.execute_script(ACTIVE), kim.driver.execute_script("return window.hacked")) == ([], None)

    kim.visit(server, "Kim", "why_bias", other.open("eve")["answer"]["key"]).press("w").wait("#whose", "hacked")
    assert is_inert()
    for key in "nl":
        kim.press(key).wait("#sheet", "hacked")
        assert is_inert()
        kim.press(Keys.ESCAPE)
    room.course("feedback", SAMPLE), room.course("report", SAMPLE)
    files = [room.root / "feedback" / "eve" / SAMPLE / f"{SAMPLE}.html", room.root / "reports" / f"{SAMPLE}.html"]
    for page in [
        server.address,
        f"{server.address}&a={SAMPLE}&item=predict&names=1",
        *(file.as_uri() for file in files),
    ]:
        kim.driver.get(page)
        assert is_inert(), page
    for_jupyter = next(room.root.glob("autograded/eve/*/*"))
    texts = [cell.source for cell in nbformat.read(for_jupyter, 4).cells if cell.cell_type == "markdown"]
    assert not re.search(r"<\w|\]\(j|\\href", "".join(text for text in texts if "hacked" in text))
