"""Mark one generated class at the desk and in nbgrader's formgrader, in headless Chromium.

python benchmarks/desk.py ASSIGNMENT [--students 300] [--answers 200] [--stock 10] [--keep FOLDER]
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean, median, quantiles

from desk_class import graded_class
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.remote.webdriver import WebDriver
from selenium.webdriver.support.wait import WebDriverWait

from autograder.source.course import Course
from autograder.source.solution import solution_of
from autograder.store.database import open_store

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from browsing import DeskServer, chromium, serving
from classroom import BIN

# From the key to the frame after the one that has the next answer, with its pictures decoded.
TIME_NEXT = """
window.times = [];
let pressed;
addEventListener("keydown", event => { pressed = event.timeStamp; }, true);
new MutationObserver(async () => {
  await Promise.all([...document.querySelectorAll("#answer img")].map(picture => picture.decode()));
  requestAnimationFrame(() => setTimeout(() => times.push(performance.now() - pressed)));
}).observe(document.querySelector("#answer"), { childList: true });
"""
READING_SECONDS = 0.3  # Between the last rubric key and Enter.
# nbgrader as it comes, but for the names of the folders.
STOCK_CONFIG = """c = get_config()
c.CourseDirectory.source_directory, c.CourseDirectory.release_directory = "solutions", "assignments"
c.Exchange.root = "."
"""


def wait(driver: WebDriver, script: str) -> None:
    WebDriverWait(driver, 300, 0.05).until(lambda _: driver.execute_script(f"return {script}"))


def keys_for(wanted: set[int], items: int, last: set[int] | None) -> str:
    """The shortest way to a mark: from nothing, from full marks, or from the mark before."""
    starts = [("", set()), ("f", set(range(1, items + 1))), *([("s", last)] if last is not None else [])]
    return min((key + "".join(map(str, sorted(wanted ^ start))) or "0" for key, start in starts), key=len)


def at_the_desk(course: Course, assignment: str, count: int) -> tuple[list[float], list[int], float]:
    """Milliseconds to each next answer, the keys that each took, and the seconds from the command to the first."""
    question, choices = next(iter(solution_of(course, assignment).questions)), random.Random(0)
    with chromium() as driver:
        started = time.perf_counter()
        with DeskServer(course.root) as server:
            driver.get(f"{server.address}&a={assignment}&item={question}")
            driver.find_element(By.NAME, "who").send_keys("Benchmark", Keys.ENTER)
            wait(driver, "document.querySelector('#answer').dataset.key")
            start_up, presses, last = time.perf_counter() - started, [], None
            items = len(driver.find_elements(By.CSS_SELECTOR, "#rubric li"))
            unmarked = _left(driver)
            driver.execute_script(TIME_NEXT)
            for done in range(1, count + 1):
                wanted = {number for number in range(1, items + 1) if choices.random() < 0.7}
                keys, last = keys_for(wanted, items, last), wanted
                ActionChains(driver, duration=0).send_keys(keys).pause(READING_SECONDS).send_keys(Keys.ENTER).perform()
                wait(driver, f"times.length == {done}")
                presses.append(len(keys) + 1)
            assert unmarked - _left(driver) == count
            return driver.execute_script("return times"), presses, start_up


def _left(driver: WebDriver) -> int:
    return int(driver.find_element(By.ID, "left").text.split()[0])


def in_formgrader(course: Course, assignment: str, count: int) -> list[float]:
    """Milliseconds from its Next button to the next submission's page being loaded, by the browser's own clock."""
    (course.root / "nbgrader_config.py").write_text(STOCK_CONFIG, encoding="utf-8")
    with open_store(course.root, writing=False) as store:
        first = min(store.published.all(assignment))  # It goes through them in this order.
    command = [
        BIN / "jupyter",
        "lab",
        "--no-browser",
        "--allow-root",
        "--IdentityProvider.cookie_options=path=/",
        "--port",
    ]
    with serving(command, course.root, "marker") as address, chromium() as driver:
        driver.set_page_load_timeout(300)
        driver.get(f"{address}/formgrader/submissions/{first}/?token=marker")
        times = []
        for _ in range(count):
            before = driver.execute_script("return performance.timeOrigin")
            driver.execute_script("document.querySelector('li.next a').click()")
            loaded = "performance.getEntriesByType('navigation')[0].domContentLoadedEventEnd"
            wait(driver, f"performance.timeOrigin != {before!r} && {loaded}")
            assert driver.find_elements(By.CSS_SELECTOR, "input.score")
            times.append(driver.execute_script(f"return {loaded}"))
        return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assignment")
    parser.add_argument("--students", type=int, default=300)
    parser.add_argument("--answers", type=int, default=200, help="how many are marked at the desk")
    parser.add_argument("--stock", type=int, default=10, help="how many are opened in formgrader")
    parser.add_argument("--keep", type=Path, help="where the graded class is kept between runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        graded = graded_class(options.keep or Path(scratch, "kept"), options.assignment, options.students)
        subprocess.run(["cp", "-r", graded.root, Path(scratch, "course")], check=True)
        course = Course(Path(scratch, "course"))
        ours, presses, start_up = at_the_desk(course, options.assignment, min(options.answers, options.students - 1))
        print(f"desk: first answer {start_up:.1f} s after the command")
        print(f"desk: median {median(ours):.0f} ms, 95% {quantiles(ours, n=20)[-1]:.0f} ms, worst {max(ours):.0f} ms")
        print(
            f"desk: {fmean(presses):.2f} keys an answer; up to three for {fmean(keys <= 3 for keys in presses):.0%}",
            flush=True,
        )
        stock = in_formgrader(course, options.assignment, options.stock)
        print(f"formgrader: median {median(stock):.0f} ms, {median(stock) / median(ours):.0f} times ours")


if __name__ == "__main__":
    main()
