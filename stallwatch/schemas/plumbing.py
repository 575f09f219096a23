"""Queues that a framework keeps for itself. They come and go with processes, and hold no work."""

import re

_PLUMBING = re.compile(
    "|".join(
        (
            r"(^|[/.])celeryev(\.|$)",  # Celery's events,
            r"\.pidbox$",  # its remote control and the replies to it,
            r"(^|/)celery_delayed_\d+$",  # and the steps of its delayed delivery
            r"(^|/)amq\.rabbitmq\.reply-to",  # RabbitMQ's direct replies
            r"(^|/)aliveness-test$",  # and its health check
            r"(^|/)nsb\.(v2\.)?delay-level-\d+$",  # NServiceBus's delayed delivery
            r"(^|/)springCloudBus\.anonymous\.",
        )
    )
)


def is_plumbing(name: str) -> bool:
    return bool(_PLUMBING.search(name))
