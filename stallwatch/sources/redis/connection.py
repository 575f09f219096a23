"""The way to a Redis primary: named in the URL, or asked of its Sentinels."""

import re
from typing import Any

from stallwatch.io.drivers import driver
from stallwatch.io.urls import Address
from stallwatch.sources.poller import CONNECT_TIMEOUT, READ_TIMEOUT
from stallwatch.sources.redis.library import is_outage

SENTINEL_PORT = 26379


class Connection:
    def __init__(self, address: Address) -> None:
        self._address, self._redis = address, driver(address, "redis", "redis")
        secure = address.scheme.startswith("rediss")
        self._options = {
            "ssl": secure,
            "ssl_ca_certs": (address.take("ca_file") or None) if secure else None,
            "ssl_cert_reqs": "none" if secure and address.take("verify") == "none" else "required",
            "socket_connect_timeout": CONNECT_TIMEOUT,
            "retry": self._redis.retry.Retry(self._redis.backoff.NoBackoff(), 0),
            "protocol": 2,
        }
        self._service, self._sentinels, self.database = "", [], address.path.strip("/")
        if address.scheme.endswith("+sentinel"):
            self._service, _, self.database = self.database.partition("/")
            if not self._service:
                raise address.mistake("the path must name the primary, such as /mymaster/0")
            login = address.take("sentinel_user"), address.take("sentinel_password")
            self._sentinels = [
                self._open(self._sentinel(server), *login, 0, CONNECT_TIMEOUT)
                for server in address.server.split(",")
            ]
        self.database = self.database or "0"
        if not self.database.isdecimal():
            raise address.mistake("the path must end in a database's number, such as /0")
        self.name = self._service or f"{address.host}:{address.port(6379)}"
        self._place: tuple[str, int] | None = None
        self._client: Any = None

    def primary(self) -> Any:
        """Asked anew each time: a demoted primary still answers reads, but has no workers."""
        address = self._address
        place = self._ask_sentinels() if self._service else (address.host, address.port(6379))
        if place != self._place:
            self.close()
            login = address.user, address.password
            self._client = self._open(place, *login, int(self.database), READ_TIMEOUT)
            self._place = place
        return self._client

    def check(self) -> None:
        try:
            self.primary().exists("queues")
        except self._redis.RedisError as error:
            refused = isinstance(error, self._redis.AuthenticationError | self._redis.ResponseError)
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise self._address.mistake(f"{error} Name your CA with ca_file=") from None
            if not refused or is_outage(error):
                raise
            if "permissions to access" not in str(error):  # it may have one library's keys alone
                raise self._address.mistake(f"Redis refused: {error}") from None

    def close(self) -> None:
        for client in filter(None, (self._client, *self._sentinels)):
            client.close()

    def _ask_sentinels(self) -> tuple[str, int]:
        failures = []
        for sentinel in self._sentinels:
            try:
                found = sentinel.execute_command(
                    "SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._service
                )
            except (self._redis.AuthenticationError, self._redis.ResponseError) as error:
                hint = "check its port and sentinel_password="
                failures.append(self._address.mistake(f"Sentinel refused: {error}; {hint}"))
                continue
            except self._redis.RedisError as error:
                failures.append(error)
                continue
            if found:
                self._sentinels.sort(key=lambda each: each is not sentinel)  # no waiting next time
                return found[0].decode(), int(found[1])
            failures.append(self._address.mistake(f"Sentinel has no primary {self._service!r}"))
        raise failures[-1]

    def _sentinel(self, server: str) -> tuple[str, int]:
        found = re.fullmatch(r"(?:\[(.+)\]|([^:]+))(?::(\d{1,5}))?", server)
        if not found:
            raise self._address.mistake("name the Sentinels as HOST:PORT, separated by commas")
        return found[1] or found[2], int(found[3] or SENTINEL_PORT)

    def _open(
        self, place: tuple[str, int], user: str, password: str, database: int, timeout: float
    ) -> Any:
        login = {"username": user or None, "password": password or None}
        return self._redis.Redis(*place, database, socket_timeout=timeout, **login, **self._options)
