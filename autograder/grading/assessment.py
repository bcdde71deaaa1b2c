"""What one notebook's exercises earn, by the rules of its own handout. Gradescope runs this too, without nbgrader."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from autograder.grading.exercises import BY_HAND, exercise_findings
from autograder.grading.handouts import RULE_IN_DOUBT, by_handout, had_items
from autograder.intake.choosing import MODULES
from autograder.sandbox.executors import Runner
from autograder.store.records import Finding, Release
from coursekit.diagnosis.subject import Diagnosis
from coursekit.judging.key import Key
from coursekit.judging.verdicts import explained
from coursekit.notebook.cells import defined_names
from coursekit.notebook.code import code_cells
from coursekit.notebook.saved import LONGEST_CELL, mapping_at, read_notebook, text_of
from coursekit.notebook.template import Template
from coursekit.running.jobs import Job
from coursekit.running.limits import Limits


@dataclass(frozen=True)
class Terms:
    """What every notebook of an assignment is judged by, besides the secret key."""

    public: Key
    shipped: dict[str, bytes]
    limits: Limits
    current: Release
    releases: Sequence[Release]

    @cached_property
    def template(self) -> Template:
        prose = [text for release in [self.current, *self.releases] for text in release.prose]
        return Template(self.public.cells, prose, self.public.questions)


class Assessment:
    def __init__(self, terms: Terms, files: Mapping[str, bytes], releases: Sequence[Release]) -> None:
        """`releases` are those that the notebook may have been written on."""
        key = terms.public
        self.notebook = read_notebook(files[f"{key.assignment}.ipynb"])
        self.code = code_cells(self.notebook, terms.template)
        self.modules = {name.partition("/")[2]: data for name, data in files.items() if name.startswith(MODULES + "/")}
        self.had = had_items(self.notebook, terms.current, releases)
        self._unstated = [rule for rule in key.rules if self.had[rule] is False]
        self.public = key.without(self._unstated)
        self.job = Job(terms.shipped, self.modules, key.frameworks, self.code, key.cells, {}, terms.limits)

    def source_of(self, name: str) -> str:
        return "\n".join(cell.source for cell in self.code if name in defined_names(cell.source))

    def findings(self, marked: Key, names: Sequence[str], run: Runner) -> dict[str, Finding]:
        """By the cases of the `marked` key: on these exercises, and on the parts that they join."""

        def without(rules: list[str], chosen: Sequence[str]) -> dict[str, Finding]:
            needed = {part for name in chosen for part in [name, *exercises[name].joins]}
            keys = marked.without([*self._unstated, *rules]), self.public.without(rules)
            return exercise_findings(*keys, self.job, [name for name in exercises if name in needed], run)

        exercises, doubtful = self.public.exercises, [rule for rule in self.public.rules if self.had[rule] is None]
        found = without([], names)
        unsure = [name for name, one in found.items() if one.credit != 1 and {*doubtful} & {*exercises[name].rules}]
        for name, lenient in without(doubtful, unsure).items():
            if lenient.credit != found[name].credit:
                message = f"{found[name].message}\n{RULE_IN_DOUBT}"
                found[name] = replace(found[name], credit=None, message=message, detail=RULE_IN_DOUBT)
        return found

    def fairly(self, findings: Mapping[str, Finding]) -> dict[str, Finding]:
        """With no mark for what the handout lacked, or for what a person should look at."""
        return {
            name: by_handout(self._unless_in_doubt(name, one) if name in self.public.exercises else one, self.had[name])
            for name, one in findings.items()
        }

    def _unless_in_doubt(self, name: str, finding: Finding) -> Finding:
        """Two cases in which the student's check may well have passed."""
        huge = [cell.source for cell in self.notebook if len(cell.source) > LONGEST_CELL]
        is_unread = any(re.search(rf"(def|class) {name}\b", source) for source in huge)
        # Another version of a library has other names.
        is_renamed = finding.detail.startswith("AttributeError: module ") and any(
            text_of(mapping_at(output, "data").get("text/plain")).startswith(f"✓ {name} ")
            for cell in self.notebook
            for output in cell.outputs
        )
        if finding.credit in (None, 1) or not (is_unread or is_renamed):
            return finding
        why = f"Its cell has more than {LONGEST_CELL:,} characters, so a person marks it." if is_unread else BY_HAND
        return replace(finding, credit=None, message=why if is_unread else f"{finding.message}\n{why}")


def diagnosed(finding: Finding, found: Diagnosis | None) -> Finding:
    if found:
        hint = finding.hint or found.hint
        message = explained(finding.message, hint, found.line, found.line_number)
        finding = replace(finding, message=message, hint=hint, line=found.line)
    return replace(finding, awaits_diagnosis=False)
