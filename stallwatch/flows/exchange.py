"""Batches on their way between processes: typed msgpack, signed and numbered."""

import hmac
from collections import Counter
from typing import Any

from msgspec import Struct, ValidationError, msgpack
from msgspec.structs import replace

from stallwatch.flows.placement import CORRELATOR, PUBLISHER
from stallwatch.intake.packing import pack, unpack
from stallwatch.intake.segments import with_typed_policies
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.findings import Report
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.micro_batch import MicroBatch

Item = MicroBatch[Any] | bytes

_SIGNATURE_BYTES = 32


class _Message(Struct, array_like=True):
    key: str
    shard: int
    number: int  # of those with this key and shard, so that none is replayed or left out
    batch: bytes
    records: bytes = b""  # the ticks of a batch of records, packed


class Exchange:
    """One process's end. A batch for a key that has turned up in this process stays as it is."""

    def __init__(self, secret: bytes | None) -> None:
        """Without a secret there is no other process."""
        self._secret = secret
        self._local: set[str] = set()
        self._sent, self._received = Counter[tuple[str, int]](), Counter[tuple[str, int]]()

    def send(self, key: str, batch: MicroBatch[Any]) -> tuple[str, Item]:
        if self._secret is None or key in self._local:
            return key, batch
        self._sent[key, batch.shard] += 1
        message = _Message(key, batch.shard, self._sent[key, batch.shard], b"")
        if key not in (CORRELATOR, PUBLISHER):
            message.records, batch = pack(batch.ticks), replace(batch, ticks=[])
        message.batch = msgpack.encode(batch)
        body = msgpack.encode(message)
        return key, self._signature(body) + body

    def receive(self, item: object) -> MicroBatch[Any]:
        if isinstance(item, MicroBatch):  # no peer can make one
            return item
        try:
            message = self._verified(item)
            self._local.add(message.key)
            return self._decoded(message)
        except ValidationError as error:
            raise UserError(f"a peer's data is not of this release: {error}") from None

    def _verified(self, item: object) -> _Message:
        if isinstance(item, bytes):
            signature, body = item[:_SIGNATURE_BYTES], item[_SIGNATURE_BYTES:]
            if hmac.compare_digest(signature, self._signature(body)):
                message = msgpack.decode(body, type=_Message)
                self._received[message.key, message.shard] += 1
                if message.number == self._received[message.key, message.shard]:
                    return message
        raise UserError("refused data from a peer: it is unsigned, altered or out of order")

    def _signature(self, body: bytes) -> bytes:
        assert self._secret
        return hmac.digest(self._secret, body, "sha256")

    def _decoded(self, message: _Message) -> MicroBatch[Any]:
        if message.key == PUBLISHER:
            return _typed(msgpack.decode(message.batch, type=MicroBatch[Incident]))
        batch: MicroBatch[Any] = msgpack.decode(message.batch, type=MicroBatch[Report])
        if message.key != CORRELATOR:
            batch.ticks = unpack(message.records)
        return _typed(batch)


def _typed(batch: MicroBatch[Any]) -> MicroBatch[Any]:
    batch.policies = batch.policies and with_typed_policies(batch.policies)
    for checkpoint in filter(None, (batch.restore, batch.save)):
        checkpoint.settings = with_typed_policies(checkpoint.settings)
    return batch
