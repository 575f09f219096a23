"""Topics on a real broker, written and read as another program would."""

import math
import time

from confluent_kafka import Consumer, Producer, TopicPartition

from stallwatch.formats.decoder import Decoder
from stallwatch.formats.native import encode
from stallwatch.formats.tally import Tally
from stallwatch.schemas.settings import Settings, Time
from stallwatch.sources.kafka import source


class Topic:
    def __init__(self, kafka, partitions=1, **options):
        self.kafka, self.name = kafka, kafka.create_topic(partitions=partitions, **options)
        self.url = f"kafka://{kafka.bootstrap}/{self.name}"

    def put(self, records, partition=lambda record: 0, stamp=lambda record: record.ts):
        options = {"enable.idempotence": True, "queue.buffering.max.messages": 0}  # no limit
        producer = Producer({"bootstrap.servers": self.kafka.bootstrap, **options})
        for record in records:
            at = math.ceil(stamp(record) * 1000)
            value = record if isinstance(record, bytes) else encode(record)
            producer.produce(self.name, value, partition=partition(record), timestamp=at)
        assert producer.flush(60) == 0

    def lines(self):
        return b"\n".join(message.value() for message in read_all(self.kafka, self.name))


class Reader:
    def __init__(self, topic, position=None, since=None, **settings):
        settings = Settings(time=Time(tick=0.5, grace=1), **settings)
        decoder = Decoder(settings.input, Tally())
        self.feed = source.follow(topic.url, settings, decoder, since, position)
        self.values = []

    def catch_up(self):
        now = time.time()
        deadline = now + 60
        while self.feed.clock < now:
            assert time.time() < deadline, self.feed.problem
            self.values += [r.value for batch in self.feed.read() for r in batch.records]
            time.sleep(0.01)
        return self.values


def read_all(kafka, name):
    consumer = Consumer({"bootstrap.servers": kafka.bootstrap, "group.id": "reader"})
    end = consumer.get_watermark_offsets(TopicPartition(name, 0), 60)[1]
    consumer.assign([TopicPartition(name, 0, 0)])
    found = consumer.consume(end, 60)
    consumer.close()
    return found
