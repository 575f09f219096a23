"""Our own samples, job events and registries, which are also the lines of a recording."""

from typing import get_args

import orjson
from msgspec import ValidationError, convert, to_builtins

from stallwatch.formats.context import Context, Json
from stallwatch.formats.jobs.errors import error_of
from stallwatch.formats.limits import MAX_KINDS, BadRecordError, attempt_of, number, shown, text
from stallwatch.formats.mapping.labels import Labels
from stallwatch.formats.mapping.mapper import Named
from stallwatch.formats.mapping.watchlist import watched
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.records import (
    ACTIONS,
    ALL_QUEUES,
    Action,
    Form,
    Freeze,
    JobEvent,
    JobStep,
    Record,
    Registry,
    Sample,
    Series,
    System,
)

SAMPLES, JOB_EVENTS = "samples", "job events"
RECORDING_KEY = "stallwatch_recording"
RECORDING_VERSION = 1

STEPS: dict[object, JobStep] = {step: step for step in get_args(JobStep)}
_FORMS = {form.value: form for form in Form}
_JOBS = System.JOBS.value
ACTION_START = b'{"event":"action"'
_BLANK_ACTION = Action(0, "", "undo", ACTIONS)


def encode(record: Record, arrived: float | None = None) -> bytes:
    """One line, without its line break, that decodes to an equal record."""
    subject = record.subject
    line: Json = {"ts": record.ts, "system": subject.system, "cluster": subject.cluster}
    if isinstance(record, Sample):
        series = record.series
        line |= {"entity": subject.name, "metric": series.signal, "value": record.value}
        line["form"] = series.form
        optional: Json = {"instance": series.instance, "labels": dict(series.labels)}
        optional["origin"] = dict(series.origin)
    elif isinstance(record, JobEvent):
        line |= {"queue": subject.name, "job": record.job, "event": record.event}
        optional = {name: getattr(record, name) for name in ("kind", "worker", "attempt", "error")}
        if record.run_at is not None:
            line["run_at"] = record.run_at
    elif isinstance(record, Registry):
        line |= {"event": "registered", "kinds": record.kinds}
        optional = {"queue": "" if subject.name == ALL_QUEUES else subject.name}
    elif isinstance(record, Action):
        line = {"event": "action"}
        optional = dict(zip(Action.__struct_fields__, to_builtins(record)[1:], strict=True))
    else:
        line["event"] = "frozen" if record.frozen else "thawed"
        optional = {"entity": subject.name}
    line |= {name: value for name, value in optional.items() if value}
    if arrived is not None:
        line["arrived"] = arrived
    return orjson.dumps(line)


def lookup(line: Json, context: Context) -> Named:
    get = line.get
    labels = get("labels") or {}
    about = (line["system"], get("cluster"), line["entity"], line["metric"])
    key = (about, get("form"), get("instance"), *labels, *labels.values())
    if origin := get("origin"):
        key += tuple(origin.items())
    return context.named.get(key) or context.remember(key, _name(line, labels, context))


def read_sample(line: Json, context: Context) -> None:
    context.add(lookup(line, context), context.times[line["ts"]], number(line["value"]))


def _name(line: Json, labels: Json, context: Context) -> Named:
    system, entity, metric = (_required(line, name) for name in ("system", "entity", "metric"))
    cluster, instance = text(line.get("cluster"), "cluster"), text(line.get("instance"), "instance")
    found = Labels(labels | {"instance": instance} if instance else labels)
    if (form := line.get("form")) is None:
        system = system.strip().lower()
        named = context.mapper.from_vocabulary(system, entity, metric, found, cluster)
        return watched(named) if system == System.METRIC else named
    if form not in _FORMS:
        raise BadRecordError(f"the form {shown(form)} is not one of {', '.join(_FORMS)}")
    # With a form, the line is a series as we wrote it, and is not named again.
    subject = context.subject(system, cluster, entity)
    series = Series(
        subject, metric, _FORMS[form], instance, _pairs(labels), _pairs(line.get("origin"))
    )
    return Named(series, unknown=system == System.OTHER)


def _pairs(labels: Json | None) -> tuple[tuple[str, str], ...]:
    return tuple(sorted((name, text(value, "a label")) for name, value in (labels or {}).items()))


def read_event(line: Json, context: Context) -> None:
    get = line.get
    step = STEPS.get(str(line["event"]).lower())
    if step is None:
        context.out.append(_statement(line, context))
        return
    job = _required(line, "job")
    attempt, error, run_at = get("attempt", 0), get("error"), get("run_at")
    event = JobEvent(
        context.times[line["ts"]],
        context.subject(
            get("system") or _JOBS, get("cluster"), get("queue") or context.default_queue
        ),
        job,
        step,
        text(get("kind"), "kind"),
        text(get("worker"), "worker"),
        attempt_of(attempt),
        error_of(error, context.settings.error_text) if error else "",
        None if run_at is None or run_at == "" else context.times[run_at],
    )
    context.emit([event])


def _statement(line: Json, context: Context) -> Registry | Freeze | Action:
    event, system = str(line["event"]).lower(), line.get("system") or _JOBS
    if event == "action" and context.stem:  # a file. From a topic or a pipe it would need no token.
        return read_action(line)
    if event in ("frozen", "thawed"):
        subject = context.subject(system, line.get("cluster"), line["entity"])
        return Freeze(context.times[line["ts"]], subject, event == "frozen")
    if event != "registered":
        steps = ", ".join(get_args(JobStep))
        raise BadRecordError(f"the event {shown(line['event'])} is not one of {steps}, registered")
    if not isinstance(kinds := line["kinds"], list) or len(kinds) > MAX_KINDS:
        raise BadRecordError(f"kinds must be a list of at most {MAX_KINDS:,} names")
    subject = context.subject(system, line.get("cluster"), line.get("queue") or ALL_QUEUES)
    return Registry(context.times[line["ts"]], subject, tuple(text(k, "a kind") for k in kinds))


def read_action(line: Json) -> Action:
    blanks = zip(Action.__struct_fields__, to_builtins(_BLANK_ACTION)[1:], strict=True)
    try:
        return convert(["action", *(line.get(name, blank) for name, blank in blanks)], Action)
    except ValidationError as error:
        raise BadRecordError(f"this is no action: {error}") from None


def read_header(line: Json, context: Context) -> None:
    version = line[RECORDING_KEY]
    context.is_recording = True
    if type(version) is not int or version > RECORDING_VERSION:
        raise UserError(
            f"this is a recording of version {shown(version)}, and this stallwatch reads up to "
            f"version {RECORDING_VERSION}: upgrade it"
        )


def _required(line: Json, name: str) -> str:
    if not (value := text(line[name], name)):
        raise BadRecordError(f"the field {name!r} is empty")
    return value
