"""Client libraries that come with an extra."""

import importlib
from typing import Any

from stallwatch.io.urls import Address


def driver(address: Address, module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise address.mistake(
            f'{module} is not installed; run pip install ".[{extra}]" in your clone of stallwatch'
        ) from None
