"""Sidekiq's log, as text (versions 5 to 8) or JSON, and GitLab's JSON variant of it."""

import re

from stallwatch.formats.context import Context, Json
from stallwatch.formats.jobs.errors import error_of
from stallwatch.formats.limits import BadRecordError, number, text
from stallwatch.schemas.policy import DAY
from stallwatch.schemas.records import JobEvent, JobStep, System

SIGN = re.compile(r"\bpid=(\d+) tid=\w+|\b(\d+) TID-\w+")
COLOUR = re.compile(r"\x1b\[[\d;]*m")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)")
# The message follows the first ": ", so that a job which logs "done" itself is still running.
_OUTCOME = re.compile(r"(.*?): (.*)")
_STEP = re.compile(r"(start)|(done|fail)(: [\d.]+ sec)?")
_OLD_JOB = re.compile(r" (\S+) JID-(\w+)")
_PAIR = re.compile(r" (\w+)=(\S+)")
_STEPS: dict[object, JobStep] = {"start": "started", "done": "succeeded", "fail": "failed"}


def read_line(line: str, context: Context) -> None:
    line = COLOUR.sub("", line)
    context.is_log = True
    if not (sign := SIGN.search(line)) or not (parts := _OUTCOME.match(line, sign.end())):
        return
    about, step = parts[1], _STEP.fullmatch(parts[2])
    job: Json = dict(_PAIR.findall(about))
    if old := _OLD_JOB.match(about):
        job = {"class": old[1], "jid": old[2], "elapsed": step and step[3]}
    if step and "jid" in job and (step[1] or job.get("elapsed")):
        stamps = _TIME.findall(line, 0, sign.start())
        if not stamps and context.stem:
            raise BadRecordError("the log line has no time")
        ts = context.time(stamps[-1] if stamps else None)
        _emit(ts, step[1] or step[2], job, sign[1] or sign[2], context)


def read_json(line: Json, context: Context) -> None:
    context.is_log = True
    job, message = line.get("ctx") or {}, line["msg"]
    if "jid" in job and (message == "start" or ("elapsed" in job and message in ("done", "fail"))):
        _emit(context.time(line.get("ts")), message, job, line.get("pid"), context)


def read_gitlab(line: Json, context: Context) -> None:
    context.is_log = True
    if line["job_status"] in _STEPS:
        _emit(context.time(line.get("time")), line["job_status"], line, line.get("pid"), context)


def _emit(ts: float, message: str, job: Json, pid: object, context: Context) -> None:
    step = _STEPS[message]
    queue = job.get("queue") or context.default_queue
    subject = context.subject(System.JOBS, None, queue)
    jid, kind = text(job["jid"], "jid"), text(job.get("class"), "class")
    event = JobEvent(ts, subject, jid, step, kind, text(pid, "pid"))
    if step == "failed":
        event.error = error_of(job.get("exception.class") or job.get("error_class"), False)
    if step == "started" and 0 <= (waited := number(job.get("scheduling_latency_s"))) < 365 * DAY:
        context.emit([JobEvent(ts - waited, subject, jid, "queued", kind)])
    context.emit([event])
