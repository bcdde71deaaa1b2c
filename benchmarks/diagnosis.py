"""Score the diagnosis on a set of answers, through the helper process that `check` uses.

python benchmarks/diagnosis.py FOLDER [ASSIGNMENT ...] [--no-mistakes] [--out FILE]

FOLDER has an <assignment>.json for each: a list of {exercise, label, right, source, misconception, faulty_lines}.
"""

import argparse
import json
import statistics
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from autograder.rehearsal.generated_class import right_answers
from autograder.source.solution import Solution
from coursekit.diagnosis.asking import Helper, wants_a_diagnosis, with_diagnosis
from coursekit.diagnosis.known_outcomes import with_hint
from coursekit.diagnosis.worker import request_for
from coursekit.judging.key import read_key
from coursekit.judging.verdicts import best_verdict
from coursekit.loading.programs import orders_of, programs_for
from coursekit.running.answers import run_answer
from coursekit.running.jobs import Job

ROOT = Path(__file__).resolve().parent.parent


def diagnosed(assignment: str, answers: list[dict], with_mistakes: bool):
    solution = Solution(ROOT / "solutions" / assignment)
    key = read_key(ROOT / "assignments" / assignment / f"{assignment}.key")
    shipped = {name: (solution.folder / name).read_bytes() for name in key.ships}
    job, helper = Job(shipped, {}, key.frameworks, [], key.cells, {}), None
    exercises, right = {one.name: one for one in solution.assignment.exercises}, right_answers(solution)
    for answer in answers:
        name = answer["exercise"]
        own = key.exercises[name] if with_mistakes else replace(key.exercises[name], mistakes=[])
        cells = [
            replace(cell, source=(right | {name: answer["source"]}).get(cell.id, cell.source)) for cell in key.cells
        ]
        helper = helper if helper and helper.is_running else Helper(job)
        helper.is_ready(120)
        sources = [cell.source for cell in cells]
        started = time.perf_counter()
        with solution.importable():
            programs = programs_for(name, orders_of(cells, key.cells))
            outcomes = [run_answer(program, exercises[name], own.cases, key.frameworks) for program in programs]
        verdict = with_hint(own, *best_verdict(own, outcomes))
        if wants_a_diagnosis(verdict):
            verdict = with_diagnosis(verdict, helper.answer(sources, request_for(own, bool(verdict.hint), sources)))
        shown = {"credit": verdict.credit, "message": verdict.message, "hint": verdict.hint, "line": verdict.line}
        yield answer | shown | {"assignment": assignment, "seconds": time.perf_counter() - started}
    helper.stop()


def kind_of(result: dict) -> str:
    if result["right"] or result["credit"] == 1:
        return f"{'right' if result['right'] else 'wrong'}, {'full marks' if result['credit'] == 1 else 'loses points'}"
    if not result["line"]:
        return "a hint without a line" if result["hint"] else "nothing"
    faulty = [line.strip() for text in result["faulty_lines"] for line in text.splitlines() if line.strip()]
    return (
        "a faulty line" if any(line in result["line"] or result["line"] in line for line in faulty) else "another line"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("assignments", nargs="*")
    parser.add_argument("--no-mistakes", action="store_true", help="as if every mistakes.py were empty")
    parser.add_argument("--out", type=Path, help="write every diagnosis here, to be read and judged")
    options, results = parser.parse_args(), []
    for path in sorted(options.folder.glob("*.json")):
        if path.stem in options.assignments or not options.assignments:
            results += diagnosed(path.stem, json.loads(path.read_text(encoding="utf-8")), not options.no_mistakes)
    results = [result | {"kind": kind_of(result)} for result in results]
    wrong = [result for result in results if not result["right"]]
    for kind, count in Counter(result["kind"] for result in results).most_common():
        print(f"{kind:24}{count:4}" + ("" if kind.startswith("right") else f"{count / len(wrong):6.0%}"))
    seconds = [result["seconds"] for result in wrong]
    print(f"{len(wrong)} wrong answers: median {statistics.median(seconds):.2f} s, longest {max(seconds):.1f} s")
    if options.out:
        options.out.write_text(json.dumps(results, indent=1), encoding="utf-8")


if __name__ == "__main__":
    main()
