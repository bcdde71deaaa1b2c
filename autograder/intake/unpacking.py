"""One upload's files into the store. The gradebook is not touched, so any worker on this machine can do it."""

from collections.abc import Sequence
from dataclasses import dataclass

from autograder.intake.archives import File
from autograder.intake.choosing import choose_files, is_zipped
from autograder.intake.uploads import Upload
from autograder.store.files import Files, digest
from autograder.store.records import Attempt
from coursekit.errors import CourseError
from coursekit.judging.key import Key


@dataclass(frozen=True)
class Unpacker:
    files: Files
    key: Key
    fingerprint: str  # Of the assignment, which decides what is taken from a zip.

    def unpack(self, piece: tuple[Upload, Sequence[Attempt]], is_a_namesake: bool = False) -> Attempt:
        """Takes an upload, with its sender's attempts so far. The attempt is in no batch yet."""
        upload, earlier = piece
        contents, repairs, refusal, source, kept = dict[str, bytes](), list[str](), "", "", None
        try:
            files, source = self._identified(upload.files)
            kept, contents = self._as_kept(source, earlier)
            contents, repairs = (contents, kept.repairs) if kept else choose_files(self.key, files)
        except CourseError as error:
            refusal = str(error).encode("utf-8", "replace").decode()
        sender, digests = upload.sender, kept.files if kept else {name: digest(data) for name, data in contents.items()}
        # The same upload has had the same id in every release, so it keeps its time and marks when it is graded again.
        identity = [sender.handle, sender.upload, upload.time and upload.time.isoformat(), refusal, *digests.values()]
        name = digest(repr(identity + [sender.identity] * is_a_namesake).encode())[:20]
        for path, data in () if kept and kept.id == name else contents.items():
            self.files.keep(self.files.attempt_folder(self.key.assignment, name) / path, data)
        origin, times = upload.origin.encode("utf-8", "replace").decode(), (upload.time, upload.unreadable_time)
        return Attempt(name, sender, origin, 0, 0, digests, *times, refusal, repairs, source)

    def _identified(self, files: list[File]) -> tuple[list[File], str]:
        if len(files) > 1 or not is_zipped(files):
            return files, ""
        data = files[0].read()
        return [File(files[0].path, lambda: data)], digest(f"{digest(data)} {self.fingerprint}".encode())[:20]

    def _as_kept(self, source: str, earlier: Sequence[Attempt]) -> tuple[Attempt | None, dict[str, bytes]]:
        """A later download holds nearly all the same zips, and these are not opened again."""
        for attempt in (one for one in earlier if source and one.source == source and not one.refusal):
            if (kept := self.files.read_attempt(self.key.assignment, attempt)).keys() == attempt.files.keys():
                return attempt, kept
        return None, {}
