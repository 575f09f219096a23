"""Keeps Bytewax from building objects out of what a peer or the state directory gives it.

Bytewax unpickles both. We give it only bytes and None, which need no class or function, and a
pickle that names none can run no code.
"""

import logging
import os
import sys
from functools import cache
from typing import Any

log = logging.getLogger(__name__)


@cache
def refuse_classes() -> None:
    """For good: an audit hook cannot be removed."""
    sys.addaudithook(_audit)


def _audit(event: str, _: tuple[Any, ...]) -> None:
    # Bytewax unpickles on a thread of its own, with no Python caller. Others may use pickle.
    if event == "pickle.find_class" and sys._getframe().f_back is None:
        log.error("refused the saved state, or a peer's data: it names a Python class or function")
        os._exit(1)
