"""Fresh numbers for the repeats of `notify`, whose topic holds only what was news."""

import logging
import math
import ssl
import time
from urllib.parse import urlsplit

from msgspec import DecodeError, json

from stallwatch.io.http import Client
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.settings import Settings
from stallwatch.service.api.current import refreshed
from stallwatch.service.api.local import given_token

log = logging.getLogger(__name__)

SECONDS = 3.0  # a page may be waiting behind the repeats
GOOD_FOR = 30.0  # so one request serves a whole round of them
MOST_BYTES = 64 * 2**20


class RemoteIncidents:
    """Asks the service at `public_url`. While that fails, a repeat is the message as it was."""

    def __init__(self, settings: Settings) -> None:
        try:
            url = urlsplit(settings.public_url or "")
            tls = ssl.create_default_context(cafile=settings.tls.ca_file)
            self._client = Client(f"{url.scheme}://{url.netloc}", tls, use_proxy=True)
        except (OSError, ValueError) as error:
            raise UserError(f"public_url or tls.ca_file cannot be used: {error}") from None
        self._target = f"{url.path.rstrip('/')}/api/v1/incidents?open=true"
        token = given_token() if settings.read_needs_token else ""
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._open: dict[str, Incident] = {}
        self._asked, self._problem = -math.inf, ""

    def fresh(self, message: Incident) -> Incident:
        if time.monotonic() >= self._asked + GOOD_FOR:
            try:
                self._open, self._problem = {each.id: each for each in self._ask()}, ""
            except (OSError, DecodeError) as error:
                if self._problem != str(error):
                    log.warning("repeats have no fresh numbers: public_url: %s", error)
                self._problem = str(error)
            self._asked = time.monotonic()
        return refreshed(message, self._open.get(message.id, message))

    def _ask(self) -> list[Incident]:
        with self._client.request(self._target, None, self._headers, SECONDS) as answer:
            if answer.status != 200:
                raise ConnectionError(f"HTTP {answer.status}")
            return json.decode(answer.read(MOST_BYTES), type=list[Incident])
