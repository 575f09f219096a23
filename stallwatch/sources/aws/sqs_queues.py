"""What SQS queues say of themselves: retention, tags, and where their dead letters go."""

import json
from functools import partial
from typing import Any

from stallwatch.formats.tally import Tally
from stallwatch.io.urls import Globs
from stallwatch.schemas.records import (
    Form,
    Record,
    Sample,
    Series,
    Subject,
    System,
    dead_letter_pairing,
)
from stallwatch.schemas.vocabulary import Queue
from stallwatch.sources.aws.cloudwatch import side_by_side


class SqsQueues:
    def __init__(self, client: Any, chosen: Globs, cluster: str, tally: Tally) -> None:
        self._client, self._chosen, self._cluster, self._tally = client, chosen, cluster, tally

    def urls(self) -> dict[str, str]:
        if not self._chosen:
            return {}
        paginator = self._client.get_paginator("list_queues")
        pages = paginator.paginate(PaginationConfig={"PageSize": 1000})  # else it stops at 1,000
        urls = {url.rpartition("/")[2]: url for page in pages for url in page.get("QueueUrls", ())}
        return {name: urls[name] for name in sorted(urls) if self._chosen.match(name)}

    def described(self, urls: dict[str, str], ts: float) -> list[Record]:
        return side_by_side(partial(self._describe, ts), list(urls.items()))

    def _describe(self, ts: float, queue: tuple[str, str]) -> list[Record]:
        (name, url), client = queue, self._client
        try:
            asked = ["MessageRetentionPeriod", "RedrivePolicy"]
            found = client.get_queue_attributes(QueueUrl=url, AttributeNames=asked)["Attributes"]
            labels = client.list_queue_tags(QueueUrl=url).get("Tags", {})
        except client.exceptions.ClientError as error:
            # One queue that was just deleted, or whose policy shuts us out, must not hide the rest.
            code = error.response.get("Error", {}).get("Code")
            self._tally.note(
                f"{name}: its settings are unknown: {error.operation_name} gave {code}"
            )
            return []
        subject = Subject(System.SQS, self._cluster, name)
        info = Series(subject, Queue.INFO, Form.LEVEL, labels=tuple(sorted(labels.items())))
        retention = Series(subject, Queue.RETENTION, Form.LEVEL)
        records: list[Record] = [
            Sample(ts, info, 1.0),
            Sample(ts, retention, float(found["MessageRetentionPeriod"])),
        ]
        if policy := found.get("RedrivePolicy"):
            target = json.loads(policy)["deadLetterTargetArn"].rpartition(":")[2]
            records.append(dead_letter_pairing(ts, subject, target))
        return records
