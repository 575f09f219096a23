"""The machine's own Firefox, headless. Playwright cannot drive it, so this is WebDriver."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from rigs.kubernetes import from_conda_forge
from rigs.process import HOST, START_SECONDS, Process, answers, free_port, program, scratch


class Firefox:
    """Elements are named by XPath, and waited for."""

    def __init__(self, url: str) -> None:
        self.url = url

    def call(self, path: str, body: object = None, method: str | None = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = Request(
            self.url + path, data, {"Content-Type": "application/json"}, method=method
        )
        with build_opener(ProxyHandler({})).open(request, timeout=2 * START_SECONDS) as answer:
            return json.load(answer)["value"]

    def find(self, xpath: str) -> str:
        (element,) = self.call("/element", {"using": "xpath", "value": xpath}).values()
        return f"/element/{element}"

    def click(self, xpath: str) -> None:
        self.call(f"{self.find(xpath)}/click", {})

    def type(self, xpath: str, text: str) -> None:
        self.call(f"{self.find(xpath)}/value", {"text": text})


@contextmanager
def firefox() -> Iterator[Firefox]:
    options = {"binary": program("firefox-esr", "firefox-esr"), "args": ["-headless"]}
    wanted = {"timeouts": {"implicit": int(1000 * START_SECONDS)}, "moz:firefoxOptions": options}
    url = f"http://{HOST}:{(port := free_port())}"
    ports = (f"--port={port}", f"--websocket-port={free_port()}")
    command = [from_conda_forge("geckodriver", "geckodriver"), *ports]
    with (
        scratch("firefox") as folder,
        Process(command, folder / "driver.log", lambda: answers(f"{url}/status")),
    ):
        session = Firefox(url).call("/session", {"capabilities": {"alwaysMatch": wanted}})
        browser = Firefox(f"{url}/session/{session['sessionId']}")
        try:
            yield browser
        finally:
            browser.call("", method="DELETE")
