"""Both sides prove that they hold the token, which itself never travels."""

import hashlib
import hmac
import os
import time
from typing import NamedTuple

from stallwatch.schemas.policy import MINUTE

HEADER = "Stallwatch-Signature"
MOST_SKEW = 5 * MINUTE
REFUSALS = OTHER_TOKEN, SKEWED, CHANGED, ITSELF = (
    "STALLWATCH_TOKEN is not the same in both copies",
    "the clocks of the two copies are more than 5 minutes apart",
    "a message was changed on the way",
    "--partner names this copy itself",
)


class UnprovenError(ConnectionError):
    """Nothing that came with it may be used."""


class Promise(NamedTuple):
    """What a signature says of its body, so that a stranger's is refused before it is read."""

    length: int
    sha256: str

    def checked(self, body: bytes) -> bytes:
        if hashlib.sha256(body).hexdigest() != self.sha256:
            raise UnprovenError(CHANGED)
        return body


class Signer:
    def __init__(self, token: str) -> None:
        self._key = os.fsencode(token)

    def sign(self, context: str, body: bytes) -> str:
        """The context of a request is its path, and that of an answer the request's signature."""
        claims = f"{time.time():.6f} {len(body)} {hashlib.sha256(body).hexdigest()}"
        return f"{claims} {self._mac(context, claims)}"

    def verify(self, context: str, signature: str) -> Promise:
        claims, _, mac = signature.rpartition(" ")
        if not hmac.compare_digest(mac.encode(), self._mac(context, claims).encode()):
            raise UnprovenError(OTHER_TOKEN)
        stamp, length, sha256 = claims.split()
        if abs(time.time() - float(stamp)) > MOST_SKEW:
            raise UnprovenError(SKEWED)
        return Promise(int(length), sha256)

    def _mac(self, context: str, claims: str) -> str:
        return hmac.new(self._key, f"pair\n{context}\n{claims}".encode(), "sha256").hexdigest()
