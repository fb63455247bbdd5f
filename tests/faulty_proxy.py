"""A proxy on loopback, before an S3 server, that fails, delays and repeats requests.

Its `plan` gives the fault for each request, or None:

    "503 SlowDown"       that status and code, without asking the server
    "hang up"            no answer, without asking the server
    "stall"              silence until the client gives up
    "delay"              the request waits a moment, so that others overtake it
    "repeat"             the server gets the request twice, and the client the second answer
    "lose the answer"    the server acts, and the client gets no answer
    "fail after"         the server acts, and the client gets a 500
    "land late"          the client gets a 500, and the server acts some requests later; until then
                         a conditional write to the same key gets a 409, as on Amazon's S3
    "break"              the connection ends halfway through the answer
    "break and stall"    the same, but it stays open and silent
    "trickle and break"  the same as "break", after three seconds of slow progress
"""

import random
import sys
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3

# How many other requests pass before a late one lands.
LATENESS = 4


def in_turn(method, *faults, path=""):
    """The plan that gives `faults` to the next requests of one method whose path has `path`."""
    left = iter(faults)
    return lambda asked, at: next(left, None) if asked == method and path in at else None


def at_random(seed, share=0.1):
    """The plan that harms `share` of all requests, and half of the writes of manifests."""
    chance = random.Random(seed)
    faults = ["503 SlowDown", "500 InternalError", "hang up", "delay", "repeat"]
    faults += ["lose the answer", "fail after", "land late", "break"]

    def plan(method, path):
        if method == "PUT" and "/log/0" in path and chance.random() < 0.5:
            return chance.choice([*faults, "land late", "409 ConditionalRequestConflict"])
        return chance.choice(faults) if chance.random() < share else None

    return plan


class FaultyProxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.plan = lambda method, path: None
        self.faults, self.requests, self.last_headers = Counter(), 0, {}
        # MinIO closes a connection after refusing a write, which shows only at its next use.
        retries = urllib3.Retry(5, allowed_methods=None, respect_retry_after_header=False)
        self._pool = urllib3.connection_from_url(upstream, maxsize=32, retries=retries, timeout=60)
        self._lock = threading.RLock()
        self._late = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self._pool.close()

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, address)

    def forward(self, method, path, headers, body):
        return self._pool.urlopen(method, path, body, headers, redirect=False, decode_content=False)

    def land(self, until=float("inf")):
        """Lets the late requests reach the server."""
        with self._lock:
            while self._late and self._late[0][0] <= until:
                self.forward(*self._late.pop(0)[1])

    def fault_for(self, request):
        method, path, headers, _ = request
        fault = self.plan(method, path)
        with self._lock:
            self.requests += 1
            self.last_headers = headers
            self.land(until=self.requests)
            if "if-none-match" in headers and any(late[1] == path for _, late in self._late):
                fault = "409 ConditionalRequestConflict"
            if fault == "land late":
                self._late.append((self.requests + LATENESS, request))
            if fault:
                self.faults[fault] += 1
            return fault or ""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def answer(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        request = self.command, self.path, headers, body or None
        fault = self.server.fault_for(request)
        self.close_connection = fault in ("hang up", "stall", "lose the answer") or "break" in fault
        if fault[:3].isdigit() or fault == "land late":
            return self.refuse(fault if fault[:3].isdigit() else "500 InternalError")
        if fault in ("hang up", "stall"):
            return fault == "stall" and self.rfile.read()
        if fault == "delay":
            time.sleep(0.05)
        for _ in range(2 if fault == "repeat" else 1):
            response = self.server.forward(*request)
        if fault == "fail after":
            return self.refuse("500 InternalError")
        if fault != "lose the answer":
            self.send(response.status, response.headers, response.data, fault)
        return None

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

    def refuse(self, fault):
        status, code = fault.split()
        text = f"<Error><Code>{code}</Code><Message>A planned fault</Message></Error>"
        self.send(int(status), {}, b"" if self.command == "HEAD" else text.encode())

    def send(self, status, headers, body, fault=""):
        headers = {"content-length": len(body)} | {k.lower(): v for k, v in headers.items()}
        self.send_response_only(status)
        for name in headers.keys() - {"connection", "transfer-encoding"}:
            self.send_header(name, headers[name])
        self.end_headers()
        if "break" in fault:
            body = body[: len(body) // 2]
        pieces = 30 if "trickle" in fault else 1
        for piece in range(pieces):
            self.wfile.write(body[len(body) * piece // pieces : len(body) * (piece + 1) // pieces])
            if pieces > 1:
                time.sleep(0.1)
        if "stall" in fault:
            self.rfile.read()
