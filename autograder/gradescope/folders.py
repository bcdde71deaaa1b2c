"""Gradescope's folders, and keeping student code out of them."""

import os
from pathlib import Path

from autograder.gradescope.bundle import ENGINE, PRIVATE, SECRET_KEY
from autograder.sandbox.enclosure import Enclosure

UNPRIVILEGED = "nobody"


class Folders:
    def __init__(self, root: Path) -> None:
        self.root, self.source, self.submission = root, root / "source", root / "submission"
        self.private, self.results = self.source / PRIVATE, root / "results" / "results.json"
        # It holds the results of the student's earlier submission, with the marks that are not published yet.
        self.metadata = root / "submission_metadata.json"

    def enclose(self) -> Enclosure:
        """Call once there is a results file. The probe then tries the key, the metadata and that file."""
        unreadable = [path for path in (self.private / SECRET_KEY, self.metadata, self.results) if path.exists()]
        if is_root := os.geteuid() == 0:
            for path in (self.private, self.submission, self.results.parent, self.metadata):
                if path.exists():
                    path.chmod(0o700 if path.is_dir() else 0o600)
            for path in [self.source, self.source / ENGINE, *(self.source / ENGINE).rglob("*")]:
                path.chmod(0o755 if path.is_dir() else 0o644)
        return Enclosure(str(self.root), tuple(map(str, unreadable)), (str(self.results),), UNPRIVILEGED * is_root)
