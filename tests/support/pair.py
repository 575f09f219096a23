"""Two real copies of the service, the link between them, and an exporter that both scrape."""

import json
import socket
import threading
import time
from contextlib import suppress

from rigs.process import HOST, free_port
from tests.destinations.servers import Server
from tests.support.product import Service

TOKEN = "a-token-for-tests"
ARRIVALS = 20  # a second


class Exporter(Server):
    """Busy queues, each in a cluster of its own, that finish nothing during their `stops`."""

    def __init__(self, *names):
        self.stops = {name: [] for name in names}  # each a start and an end
        self._began = time.time()
        super().__init__()

    def stop(self, name):
        self.stops[name].append([time.time(), float("inf")])

    def mend(self, name):
        self.stops[name][-1][1] = time.time()

    def handle(self, path, headers, body):
        now, lines = time.time(), []
        for name, stops in self.stops.items():
            age = next((now - start for start, end in stops if start <= now < end), 0)
            arrived, waiting = int((now - self._began) * ARRIVALS), int(age * ARRIVALS)
            values = {"arrived_total": arrived, "succeeded_total": arrived - waiting}
            values |= {"waiting": waiting, "oldest_age": age, "running": 0 if age else 2}
            about = {"ts": now, "system": "sqs", "cluster": name, "entity": name}
            lines += [about | {"metric": key, "value": value} for key, value in values.items()]
        return 200, "\n".join(map(json.dumps, lines))


class Cable:
    """Passes connections on to a port. Once `cut`, it drops what it is sent, or hangs up."""

    def __init__(self, port):
        self.cut = None  # or "silent", or "refusing"
        self._port, self._listener = port, socket.create_server((HOST, free_port()))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                try:
                    far = socket.create_connection((HOST, self._port))
                except OSError:
                    near.close()
                    continue
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with source:
            with suppress(OSError):
                while (data := source.recv(2**16)) and self.cut != "refusing":
                    if not self.cut:
                        sink.sendall(data)
            with suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


class Copies:
    """`a` and `b`, in folders of their own. STALLWATCH_TOKEN must be set."""

    def __init__(self, folder, settings, *arguments, scheme="http"):
        ports = free_port(), free_port()
        self.cables = [Cable(port) for port in ports]
        self.both = self.a, self.b = [
            Service(
                folder / name,
                *(*arguments, "--listen", f"{HOST}:{port}"),
                *("--partner", f"{scheme}://{HOST}:{cable.port}"),
            )
            for name, port, cable in zip("ab", ports, self.cables[::-1], strict=True)
        ]
        for copy in self.both:
            copy.folder.mkdir()
            (copy.folder / "stallwatch.toml").write_text(settings)

    def cut(self, how):
        for cable in self.cables:
            cable.cut = how

    def close(self):
        for copy, cable in zip(self.both, self.cables, strict=True):
            copy.kill()
            cable.close()
