"""Vector's metric events."""

from stallwatch.formats.context import Context, Json
from stallwatch.formats.limits import BadRecordError, number
from stallwatch.schemas.records import Form

_SPREADS = ("aggregated_histogram", "aggregated_summary")


def read(event: Json, context: Context) -> None:
    name = "_".join(filter(None, (event.get("namespace"), event["name"])))
    tags = {
        tag: (value[-1] if value else None) if isinstance(value, list) else value
        for tag, value in (event.get("tags") or {}).items()
    }
    ts, is_delta = context.time(event.get("timestamp")), event["kind"] == "incremental"
    form = Form.COUNT if is_delta else Form.TOTAL
    if "counter" in event:
        context.point(name, tags, ts, number(event["counter"]["value"]), form)
    elif "gauge" in event:
        if is_delta:
            raise BadRecordError("an incremental gauge states a change, not a level")
        context.point(name, tags, ts, number(event["gauge"]["value"]))
    elif spread := next(filter(None, map(event.get, _SPREADS)), None):
        for part in ("sum", "count"):
            context.point(f"{name}_{part}", tags, ts, number(spread[part]), form)
        for point in spread.get("quantiles", ()):
            context.point(name, tags | {"quantile": point["quantile"]}, ts, number(point["value"]))
    else:
        context.note("Vector's sets, distributions and sketches are left out")
