"""Reports of simulated queues, and what is inside them."""

import base64
import gzip
import json
import re
from itertools import accumulate

from stallwatch.web.recorder import Recorder
from stallwatch.web.report import render
from stallwatch.web.status import Status
from tests.scenarios.harness import incidents
from tests.scenarios.world import EPOCH, MINUTE, Load, outage, simulate, sqs

USUAL = Load(rate=0.5, workers=4, service=3)


def stopped(name="mail", **options):
    return sqs(outage(USUAL, USUAL.but(workers=0), length=15 * MINUTE), name, **options)


def healthy(name="calm", minutes=105, **options):
    return sqs(simulate((minutes * MINUTE, USUAL)), name, **options)


def recorded(records, settings=None):
    recorder = Recorder()
    return recorder, incidents(records, settings, tap=recorder.tap)


def report(records, settings=None):
    recorder, messages = recorded(records, settings)
    return render(recorder, messages)


def data_of(html):
    (packed,) = re.findall(rb'id="data">([^<]*)<', html)
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def subject_of(html, name):
    return next(subject for subject in data_of(html)["subjects"] if subject["name"] == name)


def line(trace, reading):
    """Each point's greatest value, by the time at which it begins."""
    return dict(zip(accumulate(trace["steps"]), trace["highs"][reading], strict=True))


def watched(records, now=EPOCH, settings=None):
    """The status of a service that has followed them."""
    status = Status(now=lambda: now)
    status.take(incidents(records, settings, tap=status.tap), now)
    return status
