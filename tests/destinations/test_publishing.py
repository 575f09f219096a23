import threading
from datetime import UTC, datetime

from msgspec.structs import replace

from rigs.process import wait_until
from stallwatch.destinations.journal import Journal
from stallwatch.destinations.lines import Lines
from stallwatch.destinations.outbox import Outbox
from stallwatch.destinations.terminal import Terminal
from stallwatch.schemas.incident import Advice, Cause, Incident
from stallwatch.schemas.records import Subject
from tests.support.product import messages


def message(seq, status, at, summary="Stuck."):
    return Incident(
        schema=1,
        id="i",
        seq=seq,
        status=status,
        at=datetime.fromtimestamp(at, UTC),
        started_at=datetime.fromtimestamp(0, UTC),
        severity="critical",
        cause=Cause.WORKERS_STUCK,
        subject=Subject("jobs", "prod", "mail"),
        summary=summary,
        findings=[],
        facts={"waiting": 1200, "oldest_age_seconds": 600},
        advice=Advice(["Look."], ["Requeueing."]),
        labels={},
    )


OPENED, UPDATED, RESOLVED = (0, "opened", 10), (1, "updated", 20), (2, "resolved", 30)


class Receiver:
    def __init__(self, name, up):
        self.name, self.got, self.up = name, [], threading.Event()
        if up:
            self.up.set()

    def send(self, messages):
        if not self.up.is_set():
            raise ConnectionError("down")
        self.got += messages

    def close(self):
        pass


def test_a_dead_destination_delays_no_other_and_later_gets_all_in_order():
    live, dead, failures = Receiver("live", up=True), Receiver("dead", up=False), []
    journal = Journal(None, ["dead", "live"])
    outbox = Outbox(journal, [dead, live], failures.append)
    sent = outbox.post([message(*OPENED)]) + outbox.post([message(*RESOLVED)])
    wait_until(lambda: journal.backlog() == {"dead": 2}, "the live destination", 30)
    assert live.got == sent
    dead.up.set()
    outbox.close(30)
    assert (dead.got, journal.backlog(), failures) == (sent, {}, [])


def test_half_a_line_left_by_a_crash_does_not_spoil_the_next(tmp_path):
    (path := tmp_path / "alerts").write_bytes(b'{"schema":1,"id')
    Lines(str(path)).send([message(*OPENED)])
    assert messages(path.read_bytes().split(b"\n", 1)[1])[0]["seq"] == 0


def test_the_opening_tells_all_and_what_follows_is_briefer(capsys):
    Terminal().send([message(*OPENED), message(*UPDATED), message(*RESOLVED)])
    opened, updated, resolved = capsys.readouterr().out.strip().split("\n\n")
    assert "CRITICAL  workers_stuck  mail (jobs, prod)" in opened
    assert "Look." in opened and "Requeueing." in opened
    assert "waiting 1,200; oldest age 10 min" in updated and "Look." not in updated
    assert len(resolved.splitlines()) == 2


def test_users_text_stays_text(capsys):
    odd = "[bold]a[/]\x1b[2J\nb\u202e :smile:"
    Terminal().send([replace(message(*OPENED, odd), subject=Subject("jobs", odd, odd + "!"))])
    printed = capsys.readouterr().out
    assert printed.count(r"[bold]a[/]\x1b[2J\nb\u202e :smile:") == 3
    assert "\x1b" not in printed
