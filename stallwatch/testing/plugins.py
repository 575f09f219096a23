"""A plugin's causes, for the length of one test."""

from collections.abc import Iterator
from contextlib import contextmanager

from stallwatch.detectors import evaluate
from stallwatch.plugin import Plugin
from stallwatch.schemas import plugin_errors


@contextmanager
def using(plugin: Plugin) -> Iterator[None]:
    """Also a decorator. What the service would only count fails the test."""
    before = evaluate.causes()
    evaluate.use(before.with_plugin("under test", plugin.causes))
    try:
        yield
    finally:
        evaluate.use(before)
        errors = [f"{what}, {times} times" for _, what, times in plugin_errors.take()]
        assert not errors, f"the plugin failed: {'; '.join(errors)}"
