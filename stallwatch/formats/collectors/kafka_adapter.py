"""prometheus-kafka-adapter: one sample a message."""

from stallwatch.formats.context import Context, Json
from stallwatch.formats.limits import number
from stallwatch.formats.mapping.mapper import Named

FORMAT = "prometheus-kafka-adapter"


def lookup(message: Json, context: Context) -> Named:
    return context.lookup(message["name"], message["labels"] or {})


def read(message: Json, context: Context) -> None:
    ts = context.time(message.get("timestamp"))
    context.add(lookup(message, context), ts, number(message["value"]))


def read_flat(message: Json, context: Context) -> None:
    """Early releases put the labels beside `__name__`, `__timestamp__` and `__value__`."""
    labels = {name: value for name, value in message.items() if not name.startswith("__")}
    ts = context.time(message.get("__timestamp__"))
    context.point(message["__name__"], labels, ts, number(message["__value__"]))
