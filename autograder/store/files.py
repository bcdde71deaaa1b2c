"""`.course/`: the secret seed, and copies of what was handed in and imported."""

import hashlib
import secrets
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from autograder.store.records import Attempt
from coursekit.errors import CourseError
from coursekit.notebook.files import write_atomically

Kept = TypeVar("Kept")


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Files:
    """Nothing is made on disk until something is kept."""

    def __init__(self, root: Path) -> None:
        self.folder = root / ".course"

    @property
    def has_attempts_folder(self) -> bool:
        return (self.folder / "attempts").is_dir()

    @property
    def has_attempts(self) -> bool:
        return any(self.folder.glob("attempts/*/*"))

    def seed(self) -> int | None:
        path = self.folder / "seed"
        try:
            return int(path.read_text(encoding="utf-8"), 16) if path.exists() else None
        except ValueError as error:
            raise CourseError(f"{path} is damaged. Delete it to draw a new secret seed.") from error

    def seed_or_new(self) -> int:
        if (seed := self.seed()) is None:
            seed = secrets.randbits(128)
            self.keep(self.folder / "seed", f"{seed:032x}".encode())
        return seed

    def desk_token(self) -> str:
        """It outlives the server, so that open pages go on after a restart."""
        path = self.folder / "desk-token"
        if not path.exists() or not path.read_bytes().strip():
            self.keep(path, secrets.token_hex(24).encode())
            path.chmod(0o600)
        return path.read_text(encoding="utf-8").strip()

    def keep(self, path: Path, data: bytes) -> None:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        if not path.is_file() or path.read_bytes() != data:
            write_atomically(path, data)

    def attempt_folder(self, assignment: str, attempt_id: str) -> Path:
        return self.folder / "attempts" / assignment / attempt_id

    def read_attempt(self, assignment: str, attempt: Attempt) -> dict[str, bytes]:
        """Without the files that are lost, damaged or unreadable."""
        found = {}
        for name in attempt.files:
            with suppress(OSError):
                found[name] = (self.attempt_folder(assignment, attempt.id) / name).read_bytes()
        return {name: data for name, data in found.items() if attempt.files[name] in (digest(data), "")}

    def marking_copy(self, assignment: str, attempt_id: str) -> Path:
        return self.folder / "marking" / assignment / f"{attempt_id}.ipynb"

    def lms_file(self, name: str) -> Path:
        return self.folder / "lms" / name

    def keys(self, assignment: str) -> Path:
        """A cache."""
        return self.folder / "keys" / assignment

    def remember(self, assignment: str, name: str, basis: object, value: object) -> None:
        """Keeps what was slow to work out, with all that it depends on."""
        self.keep(self.keys(assignment) / name, msgspec.json.encode([_digest_of(basis), value]))

    def recall(self, assignment: str, name: str, basis: object, kind: type[Kept]) -> Kept | None:
        with suppress(OSError, msgspec.MsgspecError):
            stored = (self.keys(assignment) / name).read_bytes()
            known, value = msgspec.json.decode(stored, type=tuple[str, msgspec.Raw])
            return msgspec.json.decode(value, type=kind) if known == _digest_of(basis) else None
        return None


def _digest_of(basis: object) -> str:
    return digest(msgspec.json.encode(basis))
