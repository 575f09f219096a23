"""The one thread on which Redis runs every command has no time to spare."""

from stallwatch.schemas.findings import Facts, Finding
from stallwatch.schemas.phrases import duration, percent, rate
from stallwatch.schemas.policy import Policy
from stallwatch.series.resource import ResourceHistory


def detect(history: ResourceHistory, policy: Policy) -> Finding | None:
    since = history.pegged.lasted(policy.pause)
    if since is None or history.cpu is None:
        return None
    text = f"It has used {percent(history.cpu)} of a core for {duration(history.now - since)}"
    details: Facts = {"cpu_share": round(history.cpu, 2)}
    if history.commands:
        text += f", running commands at {rate(history.commands)}"
        details["commands_per_second"] = round(history.commands, 0)
    return Finding("main_thread", f"{text}.", since, history.cpu, None, details)
