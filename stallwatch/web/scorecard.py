"""A replay's score against labels, as plain data for the page."""

from collections.abc import Callable, Sequence

from stallwatch.schemas.phrases import duration, number
from stallwatch.schemas.records import Subject
from stallwatch.tuning.score import Fault, Score
from stallwatch.web.document import Plain


def scorecard(
    score: Score,
    subjects: Sequence[Subject],
    most: int,
    explain: Callable[[Subject, float, float], Plain],
) -> Plain:
    """Faults refer to `subjects` by place. At most `most` are listed, the missed ones first."""
    places: dict[str, list[int]] = {}
    for place, subject in enumerate(subjects):
        places.setdefault(subject.name, []).append(place)

    def plain(fault: Fault) -> Plain:
        label = fault.label
        named = (place for place in places.get(label.subject, ()) if label.names(subjects[place]))
        place = next(named, None)
        is_missed = place is not None and not fault.pages
        why = explain(subjects[place or 0], label.start, label.end) if is_missed else {}
        return why | {
            "start": label.start,
            "end": label.end,
            "name": label.subject,
            "subject": place,
            "labelled": label.cause,
            "told": fault.cause,
            "rightCause": fault.right_cause,
            "delay": fault.delay,
            "page": fault.pages[0].id if fault.pages else None,
        }

    return {
        "figures": _figures(score),
        "faults": [plain(fault) for fault in (score.missed + score.caught)[:most]],
        "falsePages": [page.id for page in score.false_pages[:most]],
        "unscored": [f"{label.subject}: {why}" for label, why in score.unscored[:most]],
    }


def _figures(score: Score) -> list[tuple[str, str, str]]:
    """Each with its label and tone."""
    missed, false, (right, judged) = len(score.missed), len(score.false_pages), score.right_causes
    figures = [
        ("Caught", f"{len(score.caught):,} of {len(score.faults):,}", ""),
        ("Missed", f"{missed:,}", "critical" if missed else "good"),
        ("False pages", f"{false:,}", "critical" if false else "good"),
    ]
    if score.pages_per_fault is not None:
        figures.append(("Pages per fault", number(score.pages_per_fault), ""))
    if judged:
        figures.append(("Right cause", f"{right:,} of {judged:,}", ""))
    if score.median_delay is not None:
        figures.append(("Median delay", duration(score.median_delay), ""))
    return figures
