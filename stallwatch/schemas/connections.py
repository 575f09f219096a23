"""Settings for the systems that sources and destinations reach."""

from msgspec import Struct


class Connections(Struct, frozen=True, forbid_unknown_fields=True):
    kafka: dict[str, str | int | float | bool] = {}
    """librdkafka properties, for every Kafka client. The brokers come from the URL. Ours stay in
    force for commits, offset resets, making input topics and acknowledgements."""
    headers: dict[str, dict[str, str]] = {}
    """HTTP headers for Prometheus and scrapes, by the `HOST` or `HOST:PORT` that may see them."""


class Tls(Struct, frozen=True, forbid_unknown_fields=True):
    cert_file: str | None = None
    """A certificate, as PEM. With it, all that `listen` serves is HTTPS."""
    key_file: str | None = None
    """Its key, if that is not in the same file."""
    ca_file: str | None = None
    """The CA to trust for an `https://` partner. Unset, the system's."""
