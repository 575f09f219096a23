"""The file of `--report`."""

import logging
import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from stallwatch.schemas.errors import UserError
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.records import Action
from stallwatch.tuning.score import Score

log = logging.getLogger(__name__)


class ReportFile:
    def __init__(self, path: Path) -> None:
        """Fails now, and not after a long replay, if the file could not be written."""
        from stallwatch.web.recorder import Recorder  # NumPy is slow to import

        if problem := _problem_with(path):
            raise UserError(f"cannot write the report to {path}: {problem}")
        self._path, self.recorder = path, Recorder()

    def write(
        self, messages: list[Incident], score: Score | None = None, markers: Sequence[Action] = ()
    ) -> None:
        from stallwatch.web.report import render

        with closing(self.recorder) as recorder:
            self._path.write_bytes(render(recorder, messages, score, markers))
        log.info("Wrote the report, with charts: %s", self._path.resolve().as_uri())


def _problem_with(path: Path) -> str | None:
    if path.is_dir() or str(path) == "-":
        return "name a file, such as report.html"
    if not path.parent.is_dir():
        return f"there is no folder {path.parent}"
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        return "permission denied"
    # `replay --report *.jsonl` must not cost a recording.
    if path.is_file() and path.stat().st_size and path.suffix.lower() not in (".html", ".htm"):
        return "it exists, and only an .html file is replaced"
    return None
