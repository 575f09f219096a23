"""Bytes in any known format to records."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import BinaryIO

from stallwatch.formats.collectors import cloudwatch, prometheus_query
from stallwatch.formats.context import Context, Json
from stallwatch.formats.framing import fast_path
from stallwatch.formats.framing.bulk import BulkReader
from stallwatch.formats.framing.compression import CHUNK
from stallwatch.formats.framing.files import read_file, read_lines, stem_of
from stallwatch.formats.framing.messages import FIREHOSE, read_message
from stallwatch.formats.jobs.dumps import join_dumps
from stallwatch.formats.limits import MALFORMED, why
from stallwatch.formats.mapping.mapper import Named
from stallwatch.formats.mapping.watchlist import may_be_listed
from stallwatch.formats.matrix import Matrix, Point
from stallwatch.formats.tally import Tally
from stallwatch.schemas.columns import Columns, Floats
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.input import Input
from stallwatch.schemas.records import Batch, Element, Record


class Decoder:
    """Reads one thing at a time: threads, and files that are read in turns, each need their own."""

    def __init__(self, settings: Input, tally: Tally, in_bulk: bool = False) -> None:
        """`in_bulk`, it gives most samples as columns, and may leave out what nothing watches."""
        self.tally = tally
        self._context = Context(settings, tally)
        self._bulk = BulkReader(self._context) if in_bulk else None

    def with_settings(self, settings: Input) -> "Decoder":
        return Decoder(settings, self.tally, self._bulk is not None)

    def understands(self, name: str) -> bool:
        """Whether a table row explains this collector's name, or the settings pick it."""
        context = self._context
        return context.mapper.understands(name) or may_be_listed(context.settings.watch, name)

    def message(self, data: bytes, place: str, now: float, instance: str = "") -> list[Record]:
        """One Kafka message, scrape or piped line. Bad data is rejected, never raised.

        `now` stamps the points that state no time, and `instance` says who was scraped, for
        Prometheus text. Other formats name their reporter, and their Kafka key may be random.
        """
        context = self._context
        context.begin(place, now, instance)
        try:
            read_message(data, context)
        except UserError as error:
            context.reject(str(error))
        except MALFORMED as error:
            context.reject(why(error))
        return context.take()

    def columns(self, values: list[bytes], arrived: Floats) -> tuple[list[Columns], Sequence[int]]:
        """What can be read of these messages in bulk, and the places of the rest."""
        self._context.begin("", 0.0)
        return self._bulk.read(values, arrived) if self._bulk else ([], range(len(values)))

    def messages(self, values: list[bytes], alone: Callable[[int], list[Record]]) -> list[Record]:
        """Many at once, which is quicker. `alone` reads the nth, where that takes `message`."""
        context, records = self._context, list[Record]()
        context.begin("", 0.0)
        for index, _ in fast_path.read_lines(enumerate(values), context):
            records += context.take()
            records += alone(index)
        return records + context.take()

    def file(self, stream: BinaryIO, name: str, modified: float) -> Iterator[Batch]:
        """A file's records in its own order. UserError if it cannot be read as a whole."""
        return self._whole(read_file(stream, self._context, self._bulk), name, modified)

    def lines(self, stream: BinaryIO, name: str, modified: float) -> Iterator[Batch]:
        """The same for some whole lines out of a file of JSON lines."""
        chunks = iter(lambda: stream.read(CHUNK), b"")
        return self._whole(read_lines(chunks, self._context, self._bulk), name, modified)

    def _whole(self, batches: Iterator[Batch], name: str, modified: float) -> Iterator[Batch]:
        context = self._context
        context.begin(name, modified, stem=stem_of(name))
        try:
            yield from batches
            yield from context.take_batches()
        except UserError as error:
            raise UserError(f"{context.place}: {error}") from None
        except MALFORMED as error:
            raise UserError(f"{context.place}: {why(error)}") from None

    @property
    def unjoined_rows(self) -> int:
        """Of job tables that were dumped in several files. `joined` gives their records."""
        return self._context.jobs.split_dump.row_count

    def joined(self) -> Iterator[Batch]:
        join_dumps(self._context)
        yield from self._context.take_batches()

    @property
    def line(self) -> int:
        """The number of the last that was read."""
        return self._context.line

    @property
    def needs_no_past(self) -> bool:
        """Whether what it has read would be the same, had it begun anywhere else."""
        alone = self.tally.formats.keys() <= {*fast_path.FORMATS, FIREHOSE}
        return alone and not self._context.mapper.has_second_bests

    def series(self, found: Iterable[tuple[Mapping[str, str], Sequence[Point]]]) -> list[Element]:
        """Prometheus series, by their labels, but for those that nothing would watch."""
        context, matrix, elements = self._context, Matrix(), list[Element]()
        for labels, points in found:
            context.begin(name := labels["__name__"], 0.0)
            try:
                named = context.lookup(name, labels)
            except MALFORMED as error:
                context.reject(why(error))
                continue
            if points and matrix.add(named, points):
                self.tally.samples += len(points)
            else:
                elements += self._read(named, points)
        return [*matrix.rows(), *elements]

    def query_result(self, name: str, results: Iterable[Json]) -> list[Record]:
        """The series that answer a user's PromQL query. `name` is for those that have none."""
        context = self._context
        context.begin(name, 0.0, stem=name)
        context.is_query = True
        context.each(results, lambda result: prometheus_query.read_series(result, context))
        return context.take()

    def cloudwatch(
        self, name: str, dimensions: Mapping[str, str], cluster: str, points: Iterable[Point]
    ) -> list[Record]:
        """A CloudWatch metric, such as `AWS/SQS NumberOfMessagesSent`, in the right statistic."""
        self._context.begin(name, 0.0)
        return self._read(cloudwatch.lookup(name, dimensions, cluster, self._context), points)

    def _read(self, named: Named, points: Iterable[Point]) -> list[Record]:
        for ts, value in points:
            self._context.add(named, ts, value)
        records = self._context.take()
        return [] if named.unknown else records
