"""A subject's place in its shard."""

from math import inf

from backports import zstd

from stallwatch.schemas.findings import Report
from stallwatch.schemas.packed import Packed
from stallwatch.schemas.records import Subject
from stallwatch.shards import snapshot
from stallwatch.shards.subject_state import Context, SubjectState

_decode = snapshot.decoder(SubjectState)


class Packer:
    """States are so much alike that one serves as the dictionary by which to compress the rest."""

    def __init__(self, typical: SubjectState) -> None:
        self._dictionary = zstd.ZstdDict(snapshot.encode(typical), is_raw=True)
        self._compressor = zstd.ZstdCompressor(1, zstd_dict=self._dictionary.as_digested_dict)

    def pack(self, state: SubjectState) -> bytes:
        return self._compressor.compress(snapshot.encode(state), zstd.ZstdCompressor.FLUSH_FRAME)

    def encoded(self, packed: bytes) -> bytes:
        return zstd.decompress(packed, zstd_dict=self._dictionary)


class Entry(Context, eq=False, kw_only=True):
    """A subject's state, and all that is kept beside it but not saved.

    The state may be packed into bytes, which take a fraction of the memory. Unpacking and packing
    cost more than a step, so that is only for a subject that is new, silent or in a cohort.
    """

    subject: Subject
    kept: SubjectState | bytes
    packer: Packer | None = None
    wake: float = inf
    joined_at: float = 0  # a cohort
    may_join_at: float = 0

    @property
    def state(self) -> SubjectState:
        if isinstance(kept := self.kept, bytes):
            kept = self.kept = _decode(self.encoded())
            kept.subject = self.subject
        return kept

    def pack(self) -> None:
        """Nobody may still hold the state. One in trouble is soon needed again."""
        if self.packer and not isinstance(kept := self.kept, bytes) and not kept.findings:
            self.kept = self.packer.pack(kept)

    def conclude(self, now: float) -> Report | None:
        """The correlator keeps each subject's latest report, so a calm one is packed too."""
        report = self.state.conclude(now, self)
        if report and self.packer and report.well and not report.findings:
            report.kept_vitals = Packed.of(report.vitals)
        return report

    def encoded(self) -> bytes:
        """As it is saved."""
        if not isinstance(self.kept, bytes):
            return snapshot.encode(self.kept)
        assert self.packer
        return self.packer.encoded(self.kept)
