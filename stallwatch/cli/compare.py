"""`stallwatch compare`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec import json

from stallwatch.cli.scoring import details, judged, load_labels, show, table, totals, when
from stallwatch.destinations.text import subject_words
from stallwatch.flows.local import LocalFlow
from stallwatch.replay.once import read_once
from stallwatch.schemas.phrases import count, duration
from stallwatch.schemas.settings import Settings
from stallwatch.tuning.comparison import Difference, differences


def compare(
    old: Settings, new: Settings, since: float | None, labels_path: Path | None, as_json: bool
) -> None:
    labels = load_labels(labels_path, old) if labels_path else None
    before, after = LocalFlow(old), LocalFlow(new)
    if (old.input, old.time) == (new.input, new.time):
        old_past = new_past = read_once(old, since, [before.take, after.take])
    else:
        old_past = read_once(old, since, [before.take])
        new_past = read_once(new, since, [after.take])
    found = differences(before.messages, after.messages)
    changed = [each for each in found if each.change != "stays"]
    for line in (json.encode(c).decode() for c in changed) if as_json else _lines(found, changed):
        print(line, flush=True)
    if labels is not None:
        was = judged(labels, before.messages, old_past)
        now = judged(labels, after.messages, new_past)
        scores, wrong = totals({"Before": was, "After": now}), [*details(now, only_mistakes=True)]
        show([*scores, *(["", "Still wrong:", *wrong[:-1]] if wrong else [])], as_json)


def _lines(found: list[Difference], changed: list[Difference]) -> Iterator[str]:
    if changed:
        yield from table([("Time (UTC)", "Page", "Subject", "Cause", ""), *map(_row, changed)])
        yield ""
    old, new = sum(bool(each.before) for each in found), sum(bool(each.after) for each in found)
    tally = Counter(each.change for each in changed)
    kinds = ", ".join(
        f"{n:,} {change if n == 1 else _PLURALS[change]}" for change, n in tally.items()
    )
    yield f"{count(old, 'page')} before and {new:,} after: {kinds or 'no difference'}."


_PLURALS = {"appears": "appear", "vanishes": "vanish", "moves": "move", "changes": "change"}


def _row(difference: Difference) -> tuple[str, ...]:
    page, old, new, remarks = difference.page, difference.before, difference.after, []
    if old and new:
        if shift := (new.at - old.at).total_seconds():
            remarks.append(f"{duration(abs(shift))} {'later' if shift > 0 else 'earlier'}")
        remarks += [f"now {new.cause}"] * (new.cause != old.cause)
        remarks += [f"now {new.severity}"] * (new.severity != old.severity)
    subject = subject_words(page.subject)
    return when(page.at.timestamp()), difference.change, subject, page.cause, "; ".join(remarks)
