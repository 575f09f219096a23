"""A RabbitMQ node has raised an alarm, and its whole cluster takes no more messages."""

from stallwatch.detectors.cause import Case, CauseSpec, Chart, Family, Need
from stallwatch.detectors.near_miss import NearMiss, too_brief
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import duration, size
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import System
from stallwatch.schemas.vocabulary import Resource
from stallwatch.series.rabbitmq_node import Gauge, RabbitMQNode
from stallwatch.series.resource import ResourceHistory

REMEDIES = {
    "memory": [
        "Find what holds the memory: rabbitmq-diagnostics memory_breakdown.",
        "If it is a backlog, start or add its consumers: consuming goes on under an alarm.",
        "If the host has room, raise the limit: rabbitmqctl set_vm_memory_high_watermark.",
    ],
    "disk": [
        "Free or add space on the node's data volume; look at its logs first.",
        "If a backlog fills it, start or add its consumers: consuming goes on under an alarm.",
    ],
}


class Alarm(Symptom, kw_only=True):
    detector = "resource_alarm"
    alarms: list[str]


def detect(node: ResourceHistory, policy: Policy) -> Alarm | NearMiss | None:
    if not isinstance(node, RabbitMQNode):
        return None
    pending, long = node.blocking, policy.pause / 2  # no deploy raises an alarm
    if (since := pending.lasted(long)) is None:
        rule = "A short alarm is flow control at work."
        return too_brief("Time with an alarm", pending, long, rule)
    gauges = {"memory": node.memory_used, "disk": node.disk_free}
    raised = {name: gauge for name, gauge in gauges.items() if gauge.alarm}
    text = f"It has had a {' and a '.join(raised)} alarm for {duration(node.now - since)}."
    text += "".join(_numbers(name, gauge) for name, gauge in raised.items())
    return Alarm(text=text, since=since, alarms=list(raised))


def _numbers(name: str, gauge: Gauge) -> str:
    if gauge.level is None or gauge.limit is None:
        return ""
    if name == "memory":
        return f" It uses {size(gauge.level)}, and may use {size(gauge.limit)}."
    return f" It has {size(gauge.level)} free, and needs {size(gauge.limit)}."


def diagnose(case: Case) -> Verdict | None:
    found = case.symptom(Alarm)
    if found is None:
        return None
    return Verdict(
        severity="critical",
        since=found.since,
        summary=f"RabbitMQ node {case.name} blocks every publisher of its cluster. {found.text}",
        do=[step for alarm in found.alarms for step in REMEDIES[alarm]],
        avoid=[
            "Restarting the publishers: they will be blocked again, and lose what they hold.",
            "Taking the empty queues for health: nothing can reach them.",
        ],
        facts=case.report.vitals | found.finding().details,
    )


def _readings(node: ResourceHistory, policy: Policy) -> dict[str, float | None]:
    if not isinstance(node, RabbitMQNode):
        return {}
    memory, disk = node.memory_used, node.disk_free
    return {
        "node_memory": memory.level,
        "node_memory_limit": memory.limit,
        "node_disk_free": disk.level,
        "node_disk_limit": disk.limit,
    }


CAUSE = CauseSpec(
    name="publishers_blocked",
    family=Family.RESOURCE,
    detectors=(detect,),
    diagnose=diagnose,
    needs=(
        Need(
            (Resource.MEMORY_ALARM, Resource.MEMORY_LIMIT_BYTES),
            "the node's alarms, or its memory and limit",
            only=(System.RABBITMQ_NODE,),
        ),
    ),
    charts=(
        Chart(
            "Memory against the watermark",
            "bytes",
            {"node_memory": "Used"},
            limit={"node_memory_limit": "Watermark"},
            read=_readings,
        ),
        Chart(
            "Free disk against its limit",
            "bytes",
            {"node_disk_free": "Free"},
            usual={"node_disk_limit": "Limit"},
        ),
    ),
    runbook="""
Severity: critical. Pages when: a RabbitMQ node has had a memory or disk alarm for 75 s. Needs: the
node's alarms, or its memory and free disk with their limits.

One node's alarm blocks every connection that publishes, on all nodes. Queues empty and look well,
while the applications that publish hang. Queues whose arrivals stop with it join this incident.

1. For memory, read `rabbitmq-diagnostics memory_breakdown`. For disk, free or add space.
2. If a backlog is to blame, start or add its consumers. They work on, unless they also publish on
   the same connection.
3. If the host has room, raise the limit with `rabbitmqctl set_vm_memory_high_watermark`.

Do not restart the publishers: they will be blocked again, and lose what they hold.
""",
)
