"""Reading hand-in times and groups from Canvas's API. It only reads, and the token is kept nowhere."""

import re
import time
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from autograder.store.records import CANVAS, Sender
from coursekit.errors import CourseError

TOKEN_VARIABLE = "CANVAS_TOKEN"
ASSIGNMENT_PAGE = re.compile(r"/courses/(\d+)/(?:assignments/|gradebook/speed_grader\?(?:.*&)?assignment_id=)(\d+)")
THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
PAUSES = (1, 2, 4, 8, 16, 32)  # Seconds, after each answer that says "too many requests".
PATIENCE = 60  # Seconds for one answer.
MOST_SUBMISSIONS = 20_000


@dataclass(frozen=True)
class Listing:
    uploads: dict[int, datetime] = field(default_factory=dict)
    latest: dict[str, list[int]] = field(default_factory=dict)
    teams: list[tuple[str, Sender]] = field(default_factory=list)
    penalised: list[str] = field(default_factory=list)  # By Canvas's own late policy.


def is_address(text: str) -> bool:
    return text.lower().startswith(("https://", "http://"))


def assignment_at(address: str) -> tuple[str, int, int]:
    """The site, the course and the assignment."""
    try:
        parts = urlsplit(address)
    except ValueError as error:
        raise CourseError(f"That is not an address: {error}.") from error
    if not (found := ASSIGNMENT_PAGE.match(f"{parts.path}?{parts.query}")) or "@" in parts.netloc:
        raise CourseError("Give the address of the assignment's page, as https://SITE/courses/12/assignments/345.")
    if parts.scheme != "https" and parts.hostname not in THIS_MACHINE:
        raise CourseError("Over http:// anyone on the way could read the token. Use https://.")
    return f"{parts.scheme}://{parts.netloc.lower()}", int(found[1]), int(found[2])


def read_submissions(address: str, token: str) -> Listing:
    site, course, assignment = assignment_at(address)
    if not re.fullmatch(r"[!-~]+", token := token.strip()):
        raise CourseError(f"That is no token. Make one in Canvas (Account, Settings), and set {TOKEN_VARIABLE} to it.")
    try:
        import requests
        from canvasapi import exceptions
        from canvasapi.assignment import Assignment
    except ImportError as error:
        raise CourseError("This needs the `canvas` extra: pip install canvasapi") from error
    listing = Listing()
    try:
        page = Assignment(_patient_requester(site, token), {"id": assignment, "course_id": course})
        for count, submission in enumerate(page.get_submissions(include=["submission_history", "group", "user"])):
            if count == MOST_SUBMISSIONS:
                raise CourseError(f"{site} lists more than {MOST_SUBMISSIONS:,} submissions.")
            _add(listing, vars(submission))
    except exceptions.InvalidAccessToken as error:
        raise CourseError(f"{site} refused the token. It may have expired: make a new one.") from error
    except (exceptions.Unauthorized, exceptions.Forbidden) as error:
        busy = "is still too busy. Try again in a few minutes" if _is_throttled(error) else ""
        raise CourseError(f"{site} {busy or 'does not let this token see the submissions of that course'}.") from error
    except exceptions.ResourceDoesNotExist as error:
        raise CourseError(f"{site} has no assignment {assignment} in course {course}.") from error
    except (ValueError, AttributeError, KeyError, TypeError) as error:
        raise CourseError(f"{site} did not answer as Canvas does. Use the address that your browser shows.") from error
    except (exceptions.CanvasException, requests.RequestException) as error:
        raise CourseError(f"{site} could not be read: {str(error).replace(token, '…')[:200]}") from error
    return listing


def _patient_requester(site: str, token: str) -> Any:
    """canvasapi waits for ever for an answer, and gives up at once when it is throttled."""
    from canvasapi.exceptions import CanvasException
    from canvasapi.requester import Requester

    class Patient(Requester):
        def _get_request(self, url: str, headers: dict[str, str], params: Any = None, **_: Any) -> Any:
            return self._session.get(url, headers=headers, params=params, timeout=PATIENCE)

        def request(self, *arguments: Any, **options: Any) -> Any:
            for pause in PAUSES:
                try:
                    # It extends this list in place, so each try gets its own.
                    return super().request(*arguments, **options | {"_kwargs": [*options.get("_kwargs", [])]})
                except CanvasException as error:
                    if not _is_throttled(error):
                        raise
                time.sleep(pause)
            return super().request(*arguments, **options)

    return Patient(site, token)


def _is_throttled(error: Exception) -> bool:
    """Canvas says so with 429, and older ones with 403."""
    return "Rate Limit Exceeded" in str(error) or "status code 429" in str(error)


def _add(listing: Listing, submission: dict[str, Any]) -> None:
    sender = Sender(CANVAS, str(submission["user_id"]), (submission.get("user") or {}).get("name", ""))
    versions = [one for one in [*submission.get("submission_history", []), submission] if one.get("submitted_at")]
    for version in sorted(versions, key=lambda one: datetime.fromisoformat(one["submitted_at"])):
        # canvasapi makes objects of the latest version's files, and leaves those of its history as they came.
        if files := [int(one["id"] if isinstance(one, dict) else one.id) for one in version.get("attachments") or []]:
            listing.uploads.update(dict.fromkeys(files, datetime.fromisoformat(version["submitted_at"])))
            listing.latest[sender.handle] = files
    if team := (submission.get("group") or {}).get("name"):
        listing.teams.append((team, sender))
    if submission.get("points_deducted"):
        listing.penalised.append(sender.name or sender.id)
