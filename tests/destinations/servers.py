"""Local receivers, which hold the limits and errors that the real services document."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

from rigs.process import HOST

ROUTING_KEY = "0123456789abcdefghijklmnopqrstuv"
SECRET = "whsec_c3RhbGx3YXRjaC10ZXN0LXNpZ25pbmcta2V5LTE="


class Server:
    """Takes any JSON, unless `trouble` is an answer, or `script` has answers left."""

    def __init__(self, clock=time):
        self.clock, self.trouble, self.script = clock, None, []
        self.taken, self.tries, self.turned_down = [], [], []
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, text, *headers = outer.handle(self.path, self.headers, body)
                self.send_response(status)
                for header in [*headers, ("Content-Length", len(text))]:
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(text.encode())

            do_GET = do_POST

            def log_message(self, *_):
                pass

        self._http = ThreadingHTTPServer((HOST, 0), Handler)
        self.url = f"http://{HOST}:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=[0.02], daemon=True).start()

    def handle(self, path, headers, body):
        self.tries.append((self.clock.monotonic(), path, headers))
        if answer := self.script.pop(0) if self.script else self.trouble:
            return answer
        if objection := self.object(path, headers, body):
            self.turned_down.append(objection)
            return objection
        self.taken.append(json.loads(body or "null"))
        return 202, "ok"

    def object(self, path, headers, body):
        return None

    def recent(self, seconds):
        return sum(at > self.clock.monotonic() - seconds for at, _, _ in self.tries)

    @property
    def outline(self):
        return [(message["id"], message["status"]) for message in self.taken]

    def close(self):
        self._http.shutdown()
        self._http.server_close()


class Verifier(Server):
    def object(self, path, headers, body):
        try:
            Webhook(SECRET).verify(body, dict(headers))
        except WebhookVerificationError as error:
            return 401, str(error)
        return None


class PagerDuty(Server):
    def object(self, path, headers, body):
        event = json.loads(body)
        if self.recent(60) > 120:
            return 429, ""
        payload = event.get("payload", {})
        is_whole = event["event_action"] == "resolve" or (
            event["event_action"] == "trigger"
            and 0 < len(payload["summary"]) <= 1024
            and payload["source"]
            and payload["severity"] in ("critical", "error", "warning", "info")
        )
        fits = len(event["dedup_key"]) <= 255 and len(body) <= 512_000
        if not (is_whole and fits and event["routing_key"] == ROUTING_KEY):
            return 400, '{"status": "invalid event"}'
        return None if path == "/v2/enqueue" else (404, "")

    @property
    def outline(self):
        return [(event["dedup_key"], event["event_action"]) for event in self.taken]


class Slack(Server):
    def object(self, path, headers, body):
        if self.recent(1) > 1:
            return 429, "rate_limited", ("Retry-After", "1")
        post, most = json.loads(body), {"header": 150, "section": 3000, "context": 3000}
        fits = all(
            0 < len(text["text"]) <= most[block["type"]]
            for block in post["blocks"]
            for text in block.get("elements") or [block["text"]]
        )
        return None if fits and len(post["blocks"]) <= 50 else (400, "invalid_payload")

    @property
    def outline(self):
        return [post["blocks"][0]["text"]["text"] for post in self.taken]
