"""Logs in to Amazon MSK by IAM, with tokens from AWS's own signer."""

import logging
import os
import re
import time
from typing import Any

from stallwatch.io.drivers import driver
from stallwatch.io.urls import Address

log = logging.getLogger(__name__)

MECHANISM = "AWS_MSK_IAM"  # Java's name for it; librdkafka knows it as OAUTHBEARER
RETRY_SECONDS = 15.0
_KEYS = ("sasl.mechanism", "sasl.mechanisms")
_REGION = re.compile(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com")


def with_iam(properties: dict[str, Any], address: Address) -> dict[str, Any]:
    if not any(str(properties.get(key)).upper() == MECHANISM for key in _KEYS):
        return properties
    rest = {key: value for key, value in properties.items() if key not in _KEYS}
    login = {"sasl.mechanism": "OAUTHBEARER", "oauth_cb": Tokens(address)}
    return {"security.protocol": "SASL_SSL"} | rest | login


class Tokens:
    def __init__(self, address: Address) -> None:
        """Signs at once, so that missing credentials are an error and not a timeout."""
        self._signer = driver(address, "aws_msk_iam_sasl_signer.MSKAuthTokenProvider", "msk")
        found = _REGION.search(address.server)
        stated = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
        if not (region := found[1] if found else stated):
            raise address.mistake("the broker's name does not tell its region: set AWS_REGION")
        self._name, self._region = address.name, region
        try:
            self._token, _ = self._signer.generate_auth_token(region)
        except Exception as error:
            raise address.mistake(_why(error)) from None

    def __call__(self, _config: str | None) -> tuple[str, float]:
        """Never raises, since that would surface in whichever call of the client came next."""
        try:
            self._token, expiry_ms = self._signer.generate_auth_token(self._region)
        except Exception as error:
            log.warning("%s: %s; retrying", self._name, _why(error))
            return self._token, time.time() + RETRY_SECONDS
        return self._token, expiry_ms / 1000


def _why(error: Exception) -> str:
    # The signer uses the credentials without looking whether it found any.
    why = "no AWS credentials were found" if isinstance(error, AttributeError) else error
    return f"cannot sign an IAM token: {why}"
