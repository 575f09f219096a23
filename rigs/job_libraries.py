"""Small applications on real job libraries, each installed once into the user's cache.

As `sample`, each queues a job that passes, one that dies, one that is retried in an hour, one that
hangs, one that is due in an hour, and one for `invoices`, which nobody serves; then it works. The
lab's also `produce` a job a second, or `work`: their jobs hang or fail while there is a file `hang`
or `fail` beside the log.
"""

import fcntl
import hashlib
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rigs.jars import CACHE
from rigs.process import Process, Unavailable, program, run, scratch

APPS = Path(__file__).with_name("libraries")


def application(library: str, url: str, role: str, log: Path) -> Process:
    match library:
        case "pg-boss" | "pg-boss-10":
            command = [*_node("pg_boss_app.mjs"), url, role, library]
        case "graphile-worker":
            command = [*_node("graphile_app.mjs"), url, role]
        case "procrastinate":
            command = [sys.executable, APPS / "procrastinate_app.py", url, role]
        case "Delayed Job":
            command = [_ruby(), APPS / "delayed_job_app.rb", url, role]
        case "River":
            go = program("go", "golang-go")
            folder = _installed("river/*", go, "build", "-C", "{}", "-mod=mod", "-o", "river")
            command = [folder / "river", url, role]
    return Process(command, log, lambda: "ready" in log.read_text())


@contextmanager
def running_sample(library: str, url: str) -> Iterator[Process]:
    with scratch("jobs") as folder, application(library, url, "sample", folder / "log") as process:
        yield process


def _node(script: str) -> list[str | Path]:
    node = program("node", "nodejs")
    if tuple(map(int, run(node, "--version").lstrip("v").split(".")[:2])) < (20, 19):
        raise Unavailable("Node.js is older than 20.19, and pg-boss asks for 22")
    folder = _installed("package.json", program("npm", "npm"), "install", "--prefix", "{}")
    shutil.copy(APPS / script, folder)  # where its imports are found
    return [node, folder / script]


def _ruby() -> str:
    package = "ruby-delayed-job-active-record"
    ruby = program("ruby", package)
    try:
        run(ruby, "-e", "gem 'delayed_job_active_record'; gem 'pg'")
    except RuntimeError:
        raise Unavailable(f"Delayed Job is not installed (Debian: {package}, ruby-pg)") from None
    return ruby


def _installed(pattern: str, *command: str) -> Path:
    """A folder with copies of these files, in which the command has been run: `{}` is its path."""
    files = sorted(APPS.glob(pattern))
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:8]
    folder = CACHE / f"job-library-{digest}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            for file in files:
                shutil.copy(file, folder)
            run(*(folder if part == "{}" else part for part in command))
            (folder / "complete").touch()
    return folder
