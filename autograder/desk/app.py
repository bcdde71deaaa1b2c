"""The desk's addresses. All are relative, so that it works under any prefix of a proxy."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import urlencode

import msgspec
from flask import Flask, Response, render_template, request
from msgspec import Meta, Struct
from werkzeug.exceptions import HTTPException

from autograder.desk import prose, views
from autograder.desk.answers import Answer, Answers
from autograder.desk.groups import groups_of
from autograder.desk.guard import guard
from autograder.desk.handing_out import PLENTY, OpenAnswers, next_answer
from autograder.desk.progress import progress_of
from autograder.desk.saving import ItemSave, Refused, Save, Stale, save_item, save_marks
from autograder.grading.marking_copy import is_added, read_marking_copy
from autograder.source.cells import grade_id
from autograder.source.course import Course
from autograder.store.database import Store, plain_errors
from autograder.store.records import FORMAT_1, THROUGH_NBGRADER, WRITTEN
from coursekit.errors import CourseError

LARGEST_REQUEST = 16 * 2**20


class Call(Struct, kw_only=True):
    a: str
    item: str
    who: Annotated[str, Meta(max_length=60, pattern=r"\S")]
    page: Annotated[str, Meta(max_length=60)] = ""
    key: str = ""  # Of the answer that is open.
    ahead: str = ""
    names: bool = False


class Open(Call):
    move: Literal["here", "unmarked", "ahead", "forward", "back"] = "here"


class SaveMarks(Call):
    saves: list[Save]


class SaveItem(Call):
    edit: ItemSave


Kind = TypeVar("Kind", bound=Call)


class Desk:
    def __init__(self, course: Course, store: Store, only: str | None = None) -> None:
        self._course, self._store, self._only = course, store, only
        self._answers: dict[str, Answers] = {}
        self._open, self._turn, self.token = OpenAnswers(), threading.RLock(), store.files.desk_token()
        self.app = app = Flask(__name__)
        app.config["MAX_CONTENT_LENGTH"] = LARGEST_REQUEST
        app.jinja_options = {"autoescape": True, "trim_blocks": True, "lstrip_blocks": True}
        app.jinja_env.globals |= {"prose": prose, "views": views, "link": self.link, "is_added": is_added}
        app.jinja_env.globals |= {"grade_id": grade_id}
        app.jinja_env.filters["points"] = lambda number: "–" if number is None else f"{round(number, 2):g}"
        guard(app, self.token)
        app.add_url_rule("/", view_func=self.page)
        for call in (self.open, self.watch, self.leave, self.save, self.rubric, self.notebook, self.listing):
            app.add_url_rule(f"/api/{call.__name__}", view_func=call, methods=["POST"])
        for kind in (CourseError, OSError, HTTPException):
            app.register_error_handler(kind, self._explain)

    def link(self, **query: str) -> str:
        return f"./?{urlencode({'token': self.token, **query})}"

    def warm_up(self) -> None:
        """So that the first marker waits for nothing. A fault shows again on the page that meets it."""
        for assignment in self._graded():
            with suppress(CourseError, OSError):
                with self._using(assignment) as answers:
                    questions = [item.name for item in answers.outline.items if item.kind == WRITTEN]
                for question in questions:
                    with self._using(assignment) as answers:
                        answers.likeness(question)

    def close(self) -> None:
        """Waits for the thread that has the store, and lets no other in: closing SQLite under one crashes Python."""
        self._turn.acquire()

    def page(self) -> str:
        assignment, name = request.args.get("a", ""), request.args.get("item", "")
        if not name:
            return render_template("overview.html.j2", assignments=[self._overview(one) for one in self._graded()])
        with self._using(assignment, at_once=True) as answers:
            item = answers.item(name)
            shared = {"assignment": assignment, "item": item, "answers": answers}
            if item.kind == WRITTEN:
                return render_template("question.html.j2", **shared)
            groups = groups_of(answers.to(name).values())
            return render_template("exercise.html.j2", groups=groups, **shared)

    def open(self) -> Response:
        call = _read(Open)
        with self._using(call.a) as answers:
            question, held = answers.item(call.item), self._open.held_by_others(call.page, (call.a, call.item))
            taken = self._open.held_by_others(call.page, (call.a, call.item), with_ahead=True)
            answer = self._choose(answers, call, taken)
            reply: dict[str, Any] = {"question": views.question_view(answers, question)}
            reply["held"] = sorted(set(taken.values()))
            found = answer.key if answer else ""
            key, ahead = (call.key, found) if call.move == "ahead" else (found or call.key, "")
            self._open.hold(call.page, (call.a, call.item), key, call.who, ahead)
            if not answer:
                return _json(reply)
            likeness, everyone = answers.likeness(call.item), answers.to(call.item)
            places = {key: place for place, key in enumerate(likeness.order, 1)}
            twins = [(places[key], everyone[key]) for key in likeness.twins.get(answer.key, [])]
            reply |= {"answer": views.mark_view(answers, answer), "also_open": held.get(answer.key, "")}
            reply |= {"place": places[answer.key], "name": views.name_of(answer) if call.names else ""}
        try:
            reading = views.reading_of(answers, answer)
        except CourseError as error:  # The marker can pass on to the next.
            reading = {"fault": str(error)}
        return _json(reply | {"html": render_template("answer.html.j2", twins=sorted(twins), **reading)})

    def watch(self) -> Response:
        call = _read(Call)
        with self._using(call.a) as answers:
            self._open.hold(call.page, (call.a, call.item), call.key, call.who, call.ahead)
            held = self._open.held_by_others(call.page, (call.a, call.item))
            question = views.question_view(answers, answers.item(call.item))
            answer = answers.to(call.item).get(call.key)
            name = views.name_of(answer) if answer and call.names else ""
            return _json({"question": question, "also_open": held.get(call.key, "") if answer else "", "name": name})

    def leave(self) -> Response:
        with self._turn:
            self._open.release(_read(Call).page)
        return _json({})

    def save(self) -> Response:
        call = _read(SaveMarks)
        with self._using(call.a) as answers:
            save_marks(answers, call.item, _marker(call), call.saves)
            everyone = answers.to(call.item)
            saved = [views.mark_view(answers, everyone[save.key]) for save in call.saves]
            return _json({"answers": saved, "question": views.question_view(answers, answers.item(call.item))})

    def rubric(self) -> Response:
        call = _read(SaveItem)
        with self._using(call.a) as answers:
            version = save_item(answers, call.item, _marker(call), call.edit)
            return _json({"version": version, "question": views.question_view(answers, answers.item(call.item))})

    def notebook(self) -> Response:
        call = _read(Call)
        with self._using(call.a) as answers:
            if not (answer := answers.fresh(call.key, call.item)):
                raise Stale("This answer no longer counts.")
        cells = read_marking_copy(self._store.files, call.a, answer.student.counting)
        return _json({"html": render_template("notebook.html.j2", cells=cells, item=call.item)})

    def listing(self) -> Response:
        call = _read(Call)
        with self._using(call.a, at_once=True) as answers:
            everyone, held = answers.to(call.item), self._open.held_by_others(call.page, (call.a, call.item))
            rows = [everyone[key] for key in answers.likeness(call.item).order]
            rubric = views.question_view(answers, answers.item(call.item))["rubric"]
            page = render_template(
                "listing.html.j2", answers=answers, rows=rows, held=held, rubric=rubric, names=call.names
            )
        return _json({"html": page})

    def _choose(self, answers: Answers, call: Open, held: dict[str, str]) -> Answer | None:
        if call.move == "here":
            return answers.fresh(call.key, call.item)
        while True:
            order = answers.likeness(call.item).order
            waiting = {key for key, answer in answers.to(call.item).items() if answer.mark.waits}
            if call.move == "ahead":
                key = next_answer(order, waiting, held, call.key) if len(waiting - {*held}) > PLENTY else None
            elif call.move == "unmarked":
                key = next_answer(order, waiting, held, call.key) or (
                    call.key if call.key in waiting - {*held} else None
                )
            else:
                place = order.index(call.key) + (1 if call.move == "forward" else -1) if call.key in order else 0
                key = order[place % len(order)] if order else None
            if not key:
                return None
            # What is in memory may be a few seconds old.
            if (answer := answers.fresh(key, call.item)) and (answer.mark.waits or call.move in ("forward", "back")):
                return answer

    def _overview(self, assignment: str) -> dict[str, Any]:
        with self._using(assignment, at_once=True) as answers:
            items = [item for item in answers.outline.items if item.name not in answers.void]
            questions = [(one, progress_of(answers.to(one.name).values())) for one in items if one.kind == WRITTEN]
            exercises = [(one, groups_of(answers.to(one.name).values())) for one in items if one.kind != WRITTEN]
        markers = sorted({marker for _, progress in questions for marker in progress.markers})
        wrong = [(item, groups) for item, groups in exercises if groups]
        return {"name": assignment, "questions": questions, "markers": markers, "exercises": wrong}

    def _graded(self) -> list[str]:
        with self._turn, plain_errors(self._course.root):
            return [
                one for one in self._course.assignments if self._only in (None, one) and self._store.outlines.get(one)
            ]

    @contextmanager
    def _using(self, assignment: str, at_once: bool = False) -> Iterator[Answers]:
        self._course.solution_folder(assignment)
        with self._turn, plain_errors(self._course.root):
            answers = self._answers.setdefault(assignment, Answers(self._course, self._store, assignment))
            answers.refresh(at_once)
            yield answers

    def _explain(self, error: Exception) -> Response:
        """A page tries again after a 503, and after nothing else."""
        if isinstance(error, HTTPException):
            status, text = error.code or 500, str(error.description)
        else:
            status, text = 409 if isinstance(error, Stale) else 422 if isinstance(error, Refused) else 503, str(error)
        if request.path.startswith("/api/"):
            return _json({"error": text}, status)
        return Response(text, status, mimetype="text/plain")


def _read(kind: type[Kind]) -> Kind:
    try:
        return msgspec.json.decode(request.get_data(), type=kind)
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise Refused(f"The desk cannot read this: {error}") from error


def _marker(call: Call) -> str:
    who = " ".join(call.who.split())
    if who in (THROUGH_NBGRADER, FORMAT_1):
        raise Refused(f"The name '{who}' is taken. Choose another.")
    return who


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, mimetype="application/json")
