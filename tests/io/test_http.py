import socket
import threading
import time
from contextlib import contextmanager, suppress

import pytest

from rigs.process import HOST
from stallwatch.io.http import Client


@contextmanager
def server(start, then=b""):
    """Sends `start`, and `then` again and again. Yields its origin and the requests so far."""

    def answer():
        with suppress(OSError), listener.accept()[0] as connection:
            asked.append(connection.recv(10_000))
            connection.sendall(start)
            while then:
                connection.sendall(then)
                time.sleep(0.02)

    asked = []
    with socket.create_server((HOST, 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        yield f"http://{HOST}:{listener.getsockname()[1]}", asked


@pytest.mark.parametrize(
    "start",
    [
        b"HTTP/1.1 200 ",
        b"HTTP/1.1 200 OK\r\nX-Slow: ",
        b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n",
        b"HTTP/1.0 200 OK\r\n\r\n",
    ],
)
def test_an_answer_that_trickles_is_given_up(start):
    with (
        server(start, then=b"a") as (origin, _),
        pytest.raises(TimeoutError, match=r"within 0\.3 s"),
        Client(origin, None).request("/", None, {}, 0.3) as response,
    ):
        response.read()


def test_an_error_does_not_quote_the_url():
    with (
        server(b"hunter2\r\n\r\n") as (origin, _),
        pytest.raises(ConnectionError, match=r"^no proper HTTP answer$"),
        Client(origin, None).request("/hunter2", b"", {}, 30),
    ):
        pass


def test_a_proxy_from_the_environment_gets_the_request_and_its_login(monkeypatch):
    with server(b"HTTP/1.1 204 No Content\r\n\r\n") as (proxy, asked):
        monkeypatch.setenv("http_proxy", proxy.replace("//", "//me:p%40ss@"))
        monkeypatch.setenv("no_proxy", "other.test")
        client = Client("http://receiver.test", None, use_proxy=True)
        with client.request("/hook", b"", {}, 30) as response:
            assert response.status == 204
    assert asked[0].startswith(b"POST http://receiver.test/hook ")
    assert b"Basic bWU6cEBzcw==" in asked[0]
