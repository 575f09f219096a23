"""Pairs are killed and cut again and again, beside one copy that is left alone.

All scrape one exporter for themselves, so they decide at different ticks.
"""

import json
import math
import os
import random
import shutil
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial

from stallwatch.service.pair.partner import LOST_AFTER
from tests.destinations.servers import ROUTING_KEY, Server
from tests.support.pair import TOKEN, Copies, Exporter
from tests.support.product import HURRIED, Service, messages
from tests.support.topics import Topic

HARMS = int(os.environ.get("HARMS", "200"))
PAIRS = 4  # which share the harms, since each takes real time
MOST_LATE = 30
FAULT_EVERY, HEALTHY_FIRST, FAULT_LASTS = 12, 40, (50, 80)
SLACK = 2  # seconds for a link that is mended to carry news


class Timed(Server):
    def handle(self, path, headers, body):
        self.taken.append((time.time(), json.loads(body)))
        return 202, "ok"


def harm(pair, chance):
    """Does one harm, mends it, and returns its kind. Half outlast the wait for a partner."""
    kind = chance.choice(["kill", "kill", "kill", "wipe", "freeze", "cut", "cut", "half cut"])
    victim = chance.choice(pair.both)
    lasts = chance.choice([chance.uniform(0, 4), LOST_AFTER + chance.uniform(-2, 12)])
    if kind in ("kill", "wipe"):
        victim.kill()
        (victim.folder / f"until-{time.strftime('%H%M%S')}.log").write_text(victim.log)
        if kind == "wipe":
            shutil.rmtree(victim.folder / "state")
        time.sleep(lasts)
        victim.start()
    elif kind == "freeze":
        victim.process.send_signal(signal.SIGSTOP)
        time.sleep(lasts)
        victim.process.send_signal(signal.SIGCONT)
    else:
        for cable in pair.cables if kind == "cut" else [chance.choice(pair.cables)]:
            cable.cut = chance.choice(["silent", "refusing"])
        time.sleep(lasts)
        pair.cut(None)
    for copy in pair.both:
        copy.wait_for(partial(is_whole, copy), "the mending")
    return kind


def is_whole(copy):
    try:
        return copy.get("/readyz") == (200, "ok\n") and copy.metric("partner_up")
    except OSError:  # on a busy machine, it may be slow to answer
        return False


@dataclass
class Fault:
    paged: float
    resolved: float = math.inf
    ids: set[str] = field(default_factory=set)


def faults(taken):
    found = {}
    for at, message in taken:
        if message["cause"] != "partner_lost":
            fault = found.setdefault(message["subject"]["name"], Fault(at))
            fault.ids.add(message["id"])
            if message["status"] == "resolved" and "duplicate_of" not in message["facts"]:
                fault.resolved = min(fault.resolved, at)
    return found


def still_open(published):
    """As a consumer that follows the docs sees it."""
    contents, latest = {}, {}
    for message in published:
        assert contents.setdefault((message["id"], message["seq"]), message) == message
        if message["seq"] >= latest.get(message["id"], message)["seq"]:
            latest[message["id"]] = message
    return [each for each in latest.values() if each["status"] != "resolved"]


class Trial:
    """One pair, with a destination of each kind that both copies share."""

    def __init__(self, folder, source, kafka, stack):
        self.hook, self.pager = (stack.enter_context(closing(Timed())) for _ in range(2))
        self.topic, self.file = Topic(kafka), folder / "shared.jsonl"
        places = f"webhook+{self.hook.url}", f"pagerduty+{self.pager.url}", self.topic.url
        folder.mkdir()
        arguments = (f"--to={place}" for place in (*places, self.file))
        self.pair = stack.enter_context(closing(Copies(folder, HURRIED, source, *arguments)))
        self.harms, self.cuts = Counter(), []

    def run(self, harms):
        chance = random.Random()
        for _ in range(harms):
            began = time.time()
            self.harms[kind := harm(self.pair, chance)] += 1
            with self.file.with_name("harms.log").open("a") as log:
                print(time.ctime(began), kind, f"for {time.time() - began:.0f} s", file=log)
            if kind == "cut":
                self.cuts.append((began, time.time() + SLACK))
            time.sleep(chance.uniform(0, 2))
            print(".", end="", flush=True)

    def compare(self, expected):
        """Returns what is wrong."""
        hooked, on_topic = [each for _, each in self.hook.taken], messages(self.topic.lines())
        in_file, found = messages(self.file.read_bytes()), faults(self.hook.taken)
        wrong = [
            f"still open: {each}"
            for published in (hooked, on_topic, in_file, hooked + on_topic + in_file)
            for each in still_open(published)
        ]
        events = {event["dedup_key"]: event["event_action"] for _, event in self.pager.taken}
        wrong += [f"open in PagerDuty: {key}" for key, last in events.items() if last != "resolve"]
        wrong += [f"told by only one: {name}" for name in found.keys() ^ expected.keys()]
        pages, resolves, doubled = [], [], 0
        for name in found.keys() & expected.keys():
            fault, calm = found[name], expected[name]
            pages.append(fault.paged - calm.paged)
            resolves.append(fault.resolved - calm.resolved)
            if max(pages[-1], resolves[-1]) > MOST_LATE:
                wrong.append(f"late: {name}, by {pages[-1]:.0f} s and {resolves[-1]:.0f} s")
            doubled += len(fault.ids) > 1
            if len(fault.ids) > 1 and not any(a <= fault.paged <= z for a, z in self.cuts):
                wrong.append(f"two ids without a cut: {name}")
        unconfirmed = sum(each["facts"].get("resolution") == "unconfirmed" for each in hooked)
        repeats = len(hooked) - len({(each["id"], each["seq"]) for each in hooked})
        print(
            f"{dict(self.harms)}: {len(found)} faults, {doubled} with two ids; "
            f"{repeats} of {len(hooked)} messages repeated, {unconfirmed} closed as unconfirmed; "
            f"pages up to {max(pages):.1f} s later, and resolves {max(resolves):.1f} s"
        )
        return wrong


def test_kills_and_cuts_lose_and_delay_nothing(kafka, tmp_path, monkeypatch):
    monkeypatch.setenv("STALLWATCH_TOKEN", TOKEN)
    monkeypatch.setenv("STALLWATCH_PAGERDUTY_KEY", ROUTING_KEY)
    with ExitStack() as stack:
        exporter = stack.enter_context(closing(Exporter("well")))
        source, hook = f"{exporter.url}/metrics?interval=1s", stack.enter_context(closing(Timed()))
        (tmp_path / "stallwatch.toml").write_text(HURRIED)
        calm = Service(tmp_path, source, "--to", f"webhook+{hook.url}", "--listen", "0")
        stack.callback(calm.kill)
        trials = [Trial(tmp_path / f"pair-{n}", source, kafka, stack) for n in range(PAIRS)]
        everyone = [calm, *(copy for trial in trials for copy in trial.pair.both)]
        for each in everyone:
            each.patience = 300
            each.start().says("Up to date")

        with ThreadPoolExecutor(PAIRS) as pool:
            runs = [pool.submit(trial.run, math.ceil(HARMS / PAIRS)) for trial in trials]
            while wait(runs, random.uniform(0, 2 * FAULT_EVERY)).not_done:
                # Each on a new queue, which cannot make a habit of it.
                start = time.time() + HEALTHY_FIRST
                stop = [start, start + random.uniform(*FAULT_LASTS)]
                exporter.stops = exporter.stops | {f"q{len(exporter.stops)}": [stop]}
        for run in runs:
            run.result()
        time.sleep(HEALTHY_FIRST + FAULT_LASTS[1] + MOST_LATE)
        for each in everyone:
            each.wait_for(lambda each=each: not each.metric("undelivered"), "the last delivery")
        for each in everyone:
            each.process.terminate()  # together, so that none is missed for long
        assert [each.process.wait(60) for each in everyone] == [0] * len(everyone)

    expected = faults(hook.taken)
    assert len(expected) == len(exporter.stops) - 1
    print()
    wrong = [f"pair {n}: {each}" for n, t in enumerate(trials) for each in t.compare(expected)]
    assert not wrong, "\n".join(wrong)
