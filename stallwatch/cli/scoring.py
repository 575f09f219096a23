"""Labels files on disk, and scores on the terminal."""

import logging
import sys
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from stallwatch.destinations.text import subject_words
from stallwatch.folders import check_free, write_whole
from stallwatch.formats.limits import MIB
from stallwatch.formats.tally import Tally
from stallwatch.replay.loading import Past
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.phrases import count, duration, printable
from stallwatch.schemas.settings import Settings
from stallwatch.tuning.labels import OUTSIDE, draft_labels, place_labels, read_labels
from stallwatch.tuning.pages import pages
from stallwatch.tuning.score import Fault, Label, Score, score

log = logging.getLogger(__name__)

GATE_FAILED = 3  # an exit status that no error has
MOST_BYTES = 16 * MIB  # some 70,000 labels with their notes


def load_labels(path: Path, settings: Settings) -> list[Label]:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise UserError(f"{path}: {(error.strerror or '').lower()}") from None
    if len(data) > MOST_BYTES:
        raise UserError(f"{path}: over the limit of {MOST_BYTES // MIB} MiB for a labels file")
    tally = Tally(on_note=lambda note: log.info("labels: %s", note))
    return read_labels(data, str(path), settings.input, tally)


def write_labels(path: Path, force: bool, messages: list[Incident], past: Past) -> None:
    check_free(path, force)
    write_whole(path, draft_labels(messages, past.last))
    rows = count(len(pages(messages)), "page")
    log.info(
        "Wrote %s to %s. Delete the false ones, and add the faults that were missed.", rows, path
    )


def judged(labels: Sequence[Label], messages: list[Incident], past: Past) -> Score:
    placed, unplaced = place_labels(labels, past.subjects, past.first, past.last)
    result = score(placed, messages)
    result.unscored = unplaced
    return result


def verdict(result: Score, as_json: bool, most_missed: int, most_false: int) -> int:
    """Shows the score, and returns the exit status. Labels that judge nothing cannot pass."""
    show([*details(result), *totals({"": result})], as_json)
    mistaken = [label for label, why in result.unscored if why != OUTSIDE]
    failures = [
        f"{count(found, noun)} ({allowed} allowed)"
        for found, noun, allowed in (
            (len(result.missed), "missed fault", most_missed),
            (len(result.false_pages), "false page", most_false),
        )
        if found > allowed
    ]
    if mistaken:
        failures.append(f"{count(len(mistaken), 'label')} for no subject of the recording")
    elif result.unscored and not result.faults:
        failures.append("no label within the recording's time")
    if failures:
        log.info("The check fails: %s.", ", ".join(failures))
    return GATE_FAILED if failures else 0


def show(lines: list[str], as_json: bool) -> None:
    """Beside JSON it is an aside, and must not be piped on with it."""
    print("", *lines, sep="\n", file=sys.stderr if as_json else sys.stdout, flush=True)


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 50) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def when(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M:%S}"


def totals(scores: dict[str, Score]) -> Iterator[str]:
    """A column for each score."""
    titles = ("Caught", "Missed", "False pages", "Pages per fault", "Right cause", "Median delay")
    rows = list(zip(titles, *map(_totals, scores.values()), strict=True))
    return table([("", *scores), *rows] if len(scores) > 1 else rows)


def _totals(result: Score) -> tuple[str, ...]:
    right, stated = result.right_causes
    return (
        f"{len(result.caught):,} of {len(result.faults):,}",
        f"{len(result.missed):,}",
        f"{len(result.false_pages):,}",
        "-" if result.pages_per_fault is None else f"{result.pages_per_fault:.2f}",
        f"{right:,} of {stated:,}" if stated else "-",
        "-" if result.median_delay is None else duration(result.median_delay),
    )


def details(result: Score, only_mistakes: bool = False) -> Iterator[str]:
    """A row for each fault and false page, and a line for each label that was left out."""
    rows = [_row(fault) for fault in result.faults if not only_mistakes or len(fault.pages) != 1]
    rows += [
        (when(page.at), "FALSE PAGE", subject_words(page.subject), page.cause, "", "")
        for page in result.false_pages
    ]
    if rows:
        yield from table([("Time (UTC)", "Result", "Subject", "Cause", "Delay", ""), *sorted(rows)])
        yield ""
    outside = [str(label.line) for label, why in result.unscored if why == OUTSIDE]
    for label, why in result.unscored:
        if why != OUTSIDE or len(outside) <= 3:
            yield printable(f"Not scored: line {label.line}, {label.subject!r}: {why}")
    if len(outside) > 3:
        yield f"Not scored: {len(outside):,} labels outside the recording's time."
    if result.unscored:
        yield ""


def _row(fault: Fault) -> tuple[str, ...]:
    label = fault.label
    if not fault.pages:
        remark = "an incident was open, but did not page for it" if fault.noted else ""
        return when(label.start), "MISSED", label.subject, label.cause or "", "", remark
    page = fault.pages[0]
    remarks = [
        f"labelled {label.cause}" if fault.right_cause is False else "",
        f"{len(fault.pages)} pages" if len(fault.pages) > 1 else "",
        "" if label.names(page.subject) else f"by the page for {page.subject.name}",
    ]
    said = (fault.cause or "", duration(fault.delay or 0), "; ".join(filter(None, remarks)))
    return when(label.start), "caught", label.subject, *said
