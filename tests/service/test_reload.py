import os
import pty
import signal
import subprocess
import time

import pytest

from rigs.process import STALLWATCH
from stallwatch.schemas.records import Form, Sample, Series, Subject
from stallwatch.schemas.vocabulary import Queue
from tests.support.product import HURRIED, busy_queue, messages, stallwatch

MAIL = Subject("jobs", "test", "mail")


@pytest.mark.parametrize("workers", ["1", "2"])
def test_sighup_changes_policies_and_keeps_baselines_and_incidents(tmp_path, service, workers):
    def reload(text, words):
        settings.write_text(text)
        running.process.send_signal(signal.SIGHUP)
        running.says(words)

    (settings := tmp_path / "stallwatch.toml").write_text(HURRIED)
    running = service("-", "--record", "kept", "--workers", workers).start()
    running.says("Up to date")
    now = time.time()
    running.feed(busy_queue(now - 200, now, blocked_at=now - 20))
    running.publishes("workers_stuck", "opened")

    reload("[defaults]\npause = 'soon'", "; the old settings stay")
    reload(
        f"ping_every = 5\n{HURRIED}labels = {{team = 'new'}}", "ping_every in the settings takes"
    )
    running.feed([Sample(time.time(), Series(MAIL, Queue.SNAPSHOT, Form.LEVEL), 1)])  # restates
    running.publishes("workers_stuck", "updated")
    reload(f"{HURRIED}ignore = true", "Reloaded")
    running.publishes("workers_stuck", "resolved")
    running.stop()

    opened, updated, *_, resolved = messages(running.alerts)
    assert opened["id"] == updated["id"] == resolved["id"]
    assert (opened["labels"], updated["labels"]) == ({}, {"team": "new"})
    assert "usually" in updated["summary"]
    settings.unlink()
    assert stallwatch("replay", "kept", "--json").stdout == running.alerts


def test_closing_its_terminal_still_stops_it():
    window, terminal = pty.openpty()
    with subprocess.Popen([STALLWATCH, "run", "-"], stdin=subprocess.PIPE, stderr=terminal) as run:
        os.close(terminal)  # so that reading fails, and does not hang, if it ends early
        seen = b""
        while b"Up to date" not in seen:
            seen += os.read(window, 1000)
        os.close(window)
        run.send_signal(signal.SIGHUP)
        assert run.wait(60) in (0, 120)  # Python's status when it cannot flush its last words
