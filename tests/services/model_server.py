"""Real `shardrec serve` processes on loopback."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import httpx


class Server:
    def __init__(self, process, log):
        self.process, self._log = process, log
        self.url = self.until(lambda: re.search(r"at (http://\S+),", self.log))[1]
        self.client = httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        self.get, self.post = self.client.get, self.client.post
        self.until(self.is_up)

    @property
    def log(self):
        return self._log.read_text()

    def is_up(self):
        try:
            return self.get("/health").is_success
        except httpx.TransportError:
            return False

    def until(self, condition):
        deadline = time.monotonic() + 180
        while not (result := condition()):
            assert self.process.poll() is None and time.monotonic() < deadline, self.log
            time.sleep(0.02)
        return result

    def until_health(self, **expected):
        self.until(lambda: expected.items() <= self.get("/health").json().items())

    def outputs(self, rows, **body):
        reply = self.post("/predict", json={"rows": rows, **body})
        assert reply.status_code == 200, reply.text
        return reply.json()["outputs"]

    def at_once(self, bodies):
        """The replies to requests that all arrive while the server is paused."""
        address, links = urlsplit(self.url), []
        for _ in bodies:
            links.append(link := HTTPConnection(address.hostname, address.port))
            link.request("GET", "/health")
            link.getresponse().read()
        self.process.send_signal(signal.SIGSTOP)
        try:
            for link, body in zip(links, bodies, strict=True):
                link.request("POST", "/predict", json.dumps(body), dict(self.client.headers))
        finally:
            self.process.send_signal(signal.SIGCONT)
        replies = [(it.status, json.load(it)) for it in map(HTTPConnection.getresponse, links)]
        for link in links:
            link.close()
        return replies

    def metric(self, sample):
        found = re.search(rf"^{re.escape(sample)} (\S+)$", self.get("/metrics").text, re.MULTILINE)
        return float(found[1]) if found else 0


@contextmanager
def served(folder, *arguments, **variables):
    """Its log is kept in the folder."""
    log = folder / "log"
    command = [sys.executable, "-m", "shardrec", "serve", "--port=0", "--poll-seconds=0.02"]
    with log.open("w") as file:
        process = subprocess.Popen(
            [*command, *map(str, arguments)], stderr=file, env=os.environ | variables
        )
    try:
        server = Server(process, log)
        yield server
        server.client.close()
        assert "Traceback" not in server.log, server.log
    finally:
        process.terminate()
        process.wait()
