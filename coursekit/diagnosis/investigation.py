"""All the ways of finding out, cheapest first. Each thing that it yields is surer than the one before."""

import ast
import itertools
import time
from collections.abc import Iterator
from dataclasses import replace

from coursekit.diagnosis import symptoms
from coursekit.diagnosis.edits import Edit, edits_of
from coursekit.diagnosis.landmarks import Trace
from coursekit.diagnosis.relations import about_results, sizes_in
from coursekit.diagnosis.subject import Diagnosis, Line, Subject, copy_of, pointing
from coursekit.judging.comparing import Stage
from coursekit.loading.failures import Failure, shorten
from coursekit.loading.statements import Statement
from coursekit.running.arguments import CHANGED, SHARED

FOR_LANDMARKS, WITH_A_LINE = 0.3, 0.4  # Shares of the time: for one way, and for bettering a line that is known.


def investigate(subject: Subject, started: float, seconds: float) -> Iterator[Diagnosis]:
    if not subject.failed or not subject.own:
        return
    if line := symptoms.default_that_is_kept(subject):
        yield pointing("A default value is made once, and shared by all calls. What does it hold at the second?", line)
        return
    case = subject.telling_case
    outcome, stage, found = subject.outcomes[case], subject.stages[case], None
    if isinstance(outcome, Failure):
        found = _about_a_failure(subject, outcome)
    elif stage == Stage.GRADIENTS:
        found = _about_gradients(subject)
    else:
        hint = about_results(subject.key, outcome, subject.key.expected[case], sizes_in(subject.key.cases[case]))
        found = Diagnosis(hint) if hint else None
    yield from filter(None, [found])
    # Any edit that happens to make a copy mends these, so it can tell the line but not the cause.
    is_about_memory = found is not None and found.hint.startswith((CHANGED, SHARED))
    if found and found.line and is_about_memory:
        return
    trace = Trace(subject)
    hint = _about_calls(subject, trace) if not isinstance(outcome, Failure) else ""
    if not (found and found.line) and (hint or symptoms.only_line(subject)):
        yield (
            found := pointing(
                hint or (found.hint if found else "The fault is in this line."), symptoms.only_line(subject)
            )
        )
    parting = trace.parting(started + FOR_LANDMARKS * seconds) if stage != Stage.GRADIENTS else None
    if parting and len({(one, _start_of(one, number)) for one, number in parting.suspects}) == 1:
        yield (found := pointing(parting.hint, parting.line))
    elif parting and not (found and found.line):
        first, last = (_beginning(line) for line in (parting.suspects[0], parting.line))
        yield (found := Diagnosis(f"{found.hint if found else parting.hint} Look from {first} to {last}."))
    suspects = parting.suspects if parting else trace.doubtful_lines()
    deadline = started + seconds * (WITH_A_LINE if found and found.line else 1)
    forgotten = [name for name in trace.wanted_calls if name not in trace.calls]
    if mended := _mending_edit(subject, suspects, found, forgotten, deadline):
        yield replace(mended, hint=found.hint) if found and is_about_memory else mended


def _about_a_failure(subject: Subject, failure: Failure) -> Diagnosis | None:
    first = failure.message.partition("\n")[0]
    if first.startswith(CHANGED):
        return pointing(first, symptoms.line_that_changes_an_input(subject, subject.telling_case))
    if first.startswith(SHARED) and len(lines := symptoms.lines_with(subject, symptoms.SHARES_MEMORY)) == 1:
        return pointing(first, lines[0][0])
    return symptoms.at_the_exception(subject, failure)


def _about_gradients(subject: Subject) -> Diagnosis | None:
    sure, possible = (
        symptoms.lines_with(subject, one) for one in (symptoms.CUTS_GRADIENTS, symptoms.MAY_CUT_GRADIENTS)
    )
    if not sure and subject.verdict.edge and (kinks := symptoms.lines_with(subject, symptoms.HAS_A_KINK)):
        words = " and ".join(dict.fromkeys(f"`{word}`" for _, word in kinks))
        hint = f"The values are right, but on this edge the gradient meets a kink of {words}."
        return pointing(hint, kinks[0][0] if len(kinks) == 1 else None)
    if not (lines := sure or possible * (len({word for _, word in possible}) == 1)):
        return None
    words = " or ".join(dict.fromkeys(f"`{word}`" for _, word in lines))
    hint = f"The values are right, but no gradient flows back through {words}."
    return pointing(hint, lines[0][0] if len(lines) == 1 else None)


def _about_calls(subject: Subject, trace: Trace) -> str:
    for name in symptoms.unused_arguments(subject):
        return f"Your answer never uses `{name}`."
    for name, wanted in trace.wanted_calls.items():
        # A model's layer may well be called step by step where the solution calls it once, or the other way round.
        if name in trace.calls and trace.calls[name] != wanted and not name.startswith(("self.", "model.")):
            return f"`{name}` is called {'more' if trace.calls[name] > wanted else 'less'} often than it should be."
    return ""


def _beginning(line: Line) -> str:
    return f"`{shorten(pointing('', line).line, 40)}`"


def _start_of(statement: Statement, line: int) -> int:
    """The first line of the innermost statement that has this one."""
    nodes = [node for node in ast.walk(statement.node) if isinstance(node, ast.stmt)]
    return max(node.lineno for node in nodes if node.lineno <= line <= (node.end_lineno or 0))


def _mending_edit(
    subject: Subject, suspects: list[Line], found: Diagnosis | None, forgotten: list[str], deadline: float
) -> Diagnosis | None:
    trees = {statement: copy_of(statement) for statement in subject.own}
    suspected = {(statement, _start_of(statement, line)) for statement, line in suspects}

    def order(pair: tuple[Statement, Edit]) -> tuple[float, int]:
        statement, edit = pair
        is_shown = found is not None and found.line_number == edit.line
        return edit.rank + (0 if is_shown or (statement, edit.within) in suspected or not edit.line else 1.5), edit.line

    edits = sorted(((one, edit) for one, tree in trees.items() for edit in edits_of(tree, forgotten)), key=order)
    tried = set()
    for statement, edit in itertools.takewhile(lambda _: time.monotonic() < deadline, edits):
        source = edit.applied_to(trees[statement])
        if source not in tried and subject.is_mended_by(statement, source):
            if (needless := _no_longer_read(statement, source)) and needless.lineno != edit.line:
                return pointing(
                    f"What this line makes of `{needless.id}` is not what is needed.", (statement, needless.lineno)
                )
            return pointing(edit.hint, (statement, edit.line) if edit.line else None)
        tried.add(source)
    return None


def _no_longer_read(statement: Statement, edited: str) -> ast.Name | None:
    """An edit that mends by passing over a variable shows that the fault is where that was made."""
    before, after = (
        [node for node in ast.walk(tree) if isinstance(node, ast.Name)] for tree in (statement.node, ast.parse(edited))
    )
    was_read, is_read = ({node.id for node in names if isinstance(node.ctx, ast.Load)} for names in (before, after))
    stores = [node for node in before if isinstance(node.ctx, ast.Store) and node.id in was_read - is_read]
    # If another variable takes its place, that one was forgotten, and the slip is where it should have been used.
    was_forgotten = any(isinstance(node.ctx, ast.Store) and node.id in is_read - was_read for node in before)
    alone = [node.targets[0] for node in ast.walk(statement.node) if isinstance(node, ast.Assign)]
    return stores[0] if len(stores) == 1 and stores[0] in alone and not was_forgotten else None
