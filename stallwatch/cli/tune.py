"""`stallwatch tune`. All that it prints is TOML, with the explanation in comments."""

import logging
import tomllib
from collections.abc import Iterator
from pathlib import Path
from textwrap import wrap

from stallwatch.cli.config import DEFAULT_PATH
from stallwatch.cli.scoring import details, judged, load_labels, totals, when
from stallwatch.folders import check_free, write_whole
from stallwatch.replay.once import read_once
from stallwatch.replay.progress import Progress
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.phrases import count, duration, listing, printable
from stallwatch.schemas.settings import Settings
from stallwatch.tuning.knobs import spelled, toml_lines
from stallwatch.tuning.labels import OUTSIDE
from stallwatch.tuning.trials import Trials
from stallwatch.tuning.tuner import Fix, Proposal, Tuner

log = logging.getLogger(__name__)


def tune(
    settings: Settings,
    since: float | None,
    labels_path: Path,
    config: Path | None,
    target: Path | None,
    force: bool,
) -> None:
    config = config or DEFAULT_PATH
    labels = load_labels(labels_path, settings)
    if target:
        check_free(target, force)
    trials, progress = Trials(settings), Progress()
    past = read_once(settings, since, [trials.take])
    before = judged(labels, trials.messages, past)
    for label, why in before.unscored:
        # Without that label its fault's page would count as false, and be tuned away.
        if why != OUTSIDE or not before.faults:
            raise UserError(f"{labels_path}:{label.line}: {label.subject!r}: {why}")
    placed = [fault.label for fault in before.faults]
    tuner = Tuner(
        trials, settings, placed, past.subjects, lambda: progress.show(f"Trial {trials.count + 1}")
    )
    try:
        proposal = tuner.propose(past.first, past.last)
    finally:
        progress.clear()
    proposal.after.unscored = before.unscored
    tables = "".join(f"\n{line}" for each in proposal.tables for line in (*toml_lines(each), ""))
    comments = (f"# {line}".rstrip() for line in _explanation(proposal, trials.count))
    print("\n".join(comments) + "\n" + tables, end="", flush=True)
    if target:
        _write(config, tables, target, force)
    elif tables:
        log.info("No file was changed. Add this to the end of %s, or use --write FILE.", config)


def _write(config: Path, tables: str, target: Path, force: bool) -> None:
    """The settings as they were written, comments and all. Later tables outrank earlier ones."""
    old = config.read_text(encoding="utf-8-sig") if config.exists() else ""
    text = f"{old.rstrip()}\n{tables}".lstrip()
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        raise UserError(f"{config} lists its subjects inline: add the tables by hand") from None
    check_free(target, force)
    write_whole(target.resolve(), text.encode(), like=config if config.exists() else None)
    log.info("Wrote %s.", target)


def _explanation(proposal: Proposal, trials: int) -> Iterator[str]:
    before, after = proposal.before, proposal.after
    yield from totals({"Before": before, "After": after} if proposal.tables else {"": before})
    yield ""
    for fix in proposal.fixes:
        yield from wrap(printable(" ".join(_account(fix))), 96, subsequent_indent="  ")
    if proposal.one_offs:
        names = listing([subject.name for subject in proposal.one_offs])
        words = f"No rule for {names}: such a name does not return. Match its like with a glob."
        yield from wrap(printable(words), 96, subsequent_indent="  ")
    remaining = after.missed or after.false_pages or after.repeats
    if proposal.tables:
        yield f"Found in {count(trials, 'trial')}." + (" Still wrong:" if remaining else "")
    elif remaining:
        yield f"No change to propose: {count(trials, 'trial')} found none that helps with these:"
    else:
        yield "No change to propose: the pages already match the labels."
    yield from "\n".join(["", *details(after, only_mistakes=True)]).rstrip().splitlines()


def _account(fix: Fix) -> Iterator[str]:
    values = " and ".join(f"{k} = {spelled(k, value)}" for k, value in fix.values.items())
    verb = "catches" if fix.mistake == "missed fault" else "ends"
    names = listing([subject.name for subject in fix.subjects])
    yield f"{names}: {values} {verb} {fix.fixed} of {count(fix.found, fix.mistake)}."
    if (check := fix.check) is None:
        yield "Too few labels to tell if it will hold: finding it took the whole history."
    elif not check.found:
        yield "Too few labels to tell if it will hold: the history held back from the search"
        yield f"(from {when(check.since)} UTC) has no {fix.mistake}. It adds none."
    else:
        yield f"On the history held back from the search (from {when(check.since)} UTC)"
        yield f"it {verb} {check.fixed} of {check.found}, and adds no mistake."
    if (lag := max(fix.lags, default=0)) > 0:
        yield f"The price: real faults here page up to {duration(lag)} later."
    if not fix.lags and fix.mistake == "false page":
        yield "With no fault caught here, nothing shows that a real one would still page."
