import re

import pytest

from rigs.browser import chromium
from tests.conftest import required


@pytest.fixture(scope="module")
def browser():
    with required(chromium()) as running:
        yield running


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page's bytes, or a URL. Any error, alert or request elsewhere fails the test."""
    complaints, contexts = [], []

    def open_page(html, **options):
        url = html
        if isinstance(html, bytes):
            (tmp_path / "page.html").write_bytes(html)
            url = (tmp_path / "page.html").as_uri()
        page = browser.new_page(**options)
        contexts.append(page.context)
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        own = url.partition("#")[0]
        page.on("request", lambda it: it.url.startswith(own) or complaints.append(it.url))
        page.goto(url)
        page.wait_for_selector("h1")
        return page

    yield open_page
    for context in contexts:
        context.close()
    # The browser logs each request to a service that a test has stopped, or that refuses a token.
    assert [each for each in complaints if not re.search("ERR_CONNECTION|of 401", each)] == []
