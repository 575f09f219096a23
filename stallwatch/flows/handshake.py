"""How the processes of a cluster prove that they hold the token, before Bytewax connects them.

Bytewax takes whoever connects first. So the first process listens on its address itself until
every peer has answered a challenge. Once Bytewax has connected, each peer confirms that on the
same socket: then every connection is a peer's, and none is left for a stranger.
"""

import hmac
import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import version

from msgspec import Struct, json

from stallwatch.detectors.evaluate import causes
from stallwatch.schemas.errors import UserError

log = logging.getLogger(__name__)

TOKEN = "STALLWATCH_TOKEN"
PATIENCE = 10.0  # seconds, for the answer to a challenge
_SIZE = 32  # of a nonce, and of a proof
_LONGEST_TERMS = 1024
_REFUSED, _CONNECTED = b"refused\n", b"!"
_MISMATCH = f"{TOKEN}, release, plugins or number of peers"


class Terms(Struct):
    """What the first process tells the others."""

    salt: bytes  # new at each start, so that no message of an earlier one passes
    saving: bool
    observer: str | None


def token_from_environment() -> str:
    if token := os.environ.get(TOKEN, "").strip():
        return token
    raise UserError(f"peers must prove who they are: set {TOKEN} to the same secret for all")


def listen(address: str) -> socket.socket:
    try:
        return socket.create_server(_host_and_port(address))
    except (OSError, OverflowError) as error:
        raise UserError(f"cannot listen for peers on {address}: {error}") from None


class Cluster:
    """The addresses of all processes, the first first, and the token that they share."""

    def __init__(self, addresses: Sequence[str], token: str) -> None:
        self.addresses, self.token = list(addresses), token

    def secret(self, terms: Terms) -> bytes:
        """For signing the batches of one start."""
        return self.proof(b"batches", terms.salt)

    def proof(self, purpose: bytes, data: bytes) -> bytes:
        context = f" {version('stallwatch')} {len(self.addresses)} {causes().names()} ".encode()
        return hmac.digest(os.fsencode(self.token), purpose + context + data, "sha256")


class Admission:
    """The first process's side."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._listener = listen(cluster.addresses[0])
        self._peers: dict[int, tuple[socket.socket, bytes]] = {}  # each with its nonce
        self._refused: set[str] = set()

    def admit(self, terms: Terms, stopping: Callable[[], bool]) -> bool:
        """Waits for all peers, and gives them the terms. False if told to stop before that."""
        with self._listener as listener:
            listener.settimeout(0.01)
            while len(self._peers) < len(self._cluster.addresses) - 1:
                if stopping():
                    return False
                with suppress(TimeoutError, ConnectionError):
                    # A thread each, so that a caller who says nothing keeps no peer out.
                    caller = listener.accept()
                    threading.Thread(target=self._challenge, args=caller, daemon=True).start()
        line = json.encode(terms) + b"\n"
        for _, (link, nonce) in sorted(self._peers.items()):
            with suppress(OSError):  # `await_connections` reports it
                link.sendall(line + self._cluster.proof(b"terms", nonce + line))
        return True

    def await_connections(self) -> None:
        for number, (link, _) in sorted(self._peers.items()):
            with link, suppress(OSError):
                if link.recv(1) == _CONNECTED:
                    continue
            raise UserError(f"the peer on {self._cluster.addresses[number]} could not connect")

    def _challenge(self, link: socket.socket, caller: tuple[str, int]) -> None:
        challenge = secrets.token_bytes(_SIZE)
        with suppress(OSError), link.makefile("rb") as reader:
            link.settimeout(PATIENCE)
            link.sendall(challenge)
            hello, proof = reader.read(1 + _SIZE), reader.read(_SIZE)
            is_genuine = hmac.compare_digest(proof, self._cluster.proof(b"peer", challenge + hello))
            if is_genuine and 0 < hello[0] < len(self._cluster.addresses):
                link.settimeout(None)
                self._peers[hello[0]] = link, hello[1:]
                return
            link.sendall(_REFUSED)
        link.close()
        if caller[0] not in self._refused:
            self._refused.add(caller[0])
            log.warning("refused a peer from %s: it lacks our %s", caller[0], _MISMATCH)


class Membership:
    """The side of another process. Waits for the first, however long that takes."""

    def __init__(self, cluster: Cluster, number: int) -> None:
        self._cluster, self._number = cluster, number
        listen(cluster.addresses[number]).close()  # Bytewax would wait for ever, or panic
        while (terms := self._ask()) is None:
            time.sleep(0.2)
        self.terms = terms

    def confirm_connection(self) -> None:
        with self._link, suppress(OSError):  # Bytewax notices if the first has gone
            self._link.sendall(_CONNECTED)

    def _ask(self) -> Terms | None:
        cluster, nonce = self._cluster, secrets.token_bytes(_SIZE)
        first, hello = cluster.addresses[0], bytes([self._number]) + nonce
        try:
            self._link = link = socket.create_connection(_host_and_port(first), PATIENCE)
            with link.makefile("rb") as reader:
                link.sendall(hello + cluster.proof(b"peer", reader.read(_SIZE) + hello))
                link.settimeout(None)
                line, proof = reader.readline(_LONGEST_TERMS), reader.read(_SIZE)
        except OSError:
            return None
        if not line:
            return None  # it stopped while it waited for others
        if line == _REFUSED:
            raise UserError(f"{first} refused us: it has another {_MISMATCH}")
        if not hmac.compare_digest(proof, cluster.proof(b"terms", nonce + line)):
            raise UserError(f"{first} did not prove that it holds {TOKEN}")
        return json.decode(line, type=Terms)


def _host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host, int(port)
