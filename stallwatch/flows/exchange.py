"""Batches on their way between processes: typed msgpack, signed and numbered."""

import hmac
from collections import Counter, defaultdict
from typing import Any

from msgspec import Struct, ValidationError, convert, msgpack
from msgspec.structs import replace

from stallwatch.intake.packing import Name, Packer, unpack
from stallwatch.intake.segments import with_typed_policies
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.findings import Report
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.micro_batch import MicroBatch
from stallwatch.schemas.records import Record, Series, Subject

CORRELATOR, PUBLISHER = "correlator", "publisher"
Item = MicroBatch[Any] | bytes

_SIGNATURE_BYTES = 32
_NAMES_KEPT = 100_000  # for each shard, so that series which come and go cannot fill memory


class _Message(Struct, array_like=True):
    key: str
    shard: int
    number: int  # of those with this key and shard, so that none is replayed or left out
    batch: bytes
    records: bytes = b""  # the ticks of a batch of records, packed
    known: int = 0  # how many of the names that were sent before still hold
    names: list[Any] = []


def shard_key(shard: int) -> str:
    return f"shard-{shard}"


class Exchange:
    """One process's end. Bytewax decides where each key lives, and a batch for a key that has
    turned up in this process stays as it is."""

    def __init__(self, secret: bytes | None) -> None:
        """Without a secret there is no other process."""
        self._secret = secret
        self._local: set[str] = set()
        self._sent, self._received = Counter[tuple[str, int]](), Counter[tuple[str, int]]()
        self._packers = defaultdict[int, Packer](Packer)
        self._names = defaultdict[int, list[Name]](list)

    def send(self, key: str, batch: MicroBatch[Any]) -> tuple[str, Item]:
        if self._secret is None or key in self._local:
            return key, batch
        self._sent[key, batch.shard] += 1
        message = _Message(key, batch.shard, self._sent[key, batch.shard], b"")
        if key not in (CORRELATOR, PUBLISHER):
            self._pack(batch, message)
            batch = replace(batch, ticks=[])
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
            names = self._names[message.shard]
            names[message.known :] = _typed_names(message.names)
            batch.ticks = unpack(message.records, names)
        return _typed(batch)

    def _pack(self, batch: MicroBatch[Record], message: _Message) -> None:
        if len(self._packers[batch.shard]) > _NAMES_KEPT:
            del self._packers[batch.shard]
        packer = self._packers[batch.shard]
        message.known = len(packer.names)
        message.records = packer.pack(batch.ticks)
        message.names = packer.names[message.known :]


def _typed(batch: MicroBatch[Any]) -> MicroBatch[Any]:
    batch.policies = batch.policies and with_typed_policies(batch.policies)
    for checkpoint in filter(None, (batch.restore, batch.save)):
        checkpoint.settings = with_typed_policies(checkpoint.settings)
    return batch


def _typed_names(plain: list[Any]) -> list[Name]:
    """A subject's series share one object for it, which is smaller and quicker to look up."""
    names: list[Name] = []
    subjects: dict[Subject, Subject] = {}
    for each in plain:
        if isinstance(each, list):
            series = convert(each, Series)
            subject = subjects.setdefault(series.subject, series.subject)
            names.append(replace(series, subject=subject))
        else:
            names.append(convert(each, Subject))
    return names
