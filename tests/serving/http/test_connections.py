"""Clients that are slow, stall or speak oddly. The server is on a thread, so that time is short."""

import json
import socket
import threading
from contextlib import suppress
from http.client import HTTPResponse

import pytest
import uvicorn
from services.servers import wait_until

from shardrec.serving.http import launch, wire
from shardrec.serving.http.app import App
from shardrec.serving.http.settings import Settings

POST = b"POST /predict HTTP/1.1\r\nHost: localhost\r\n"


@pytest.fixture(scope="module")
def server(clicks):
    settings = Settings(str(clicks), port=0, poll_seconds=0)
    app = App(settings)
    server = uvicorn.Server(launch._config(lambda: app, settings))
    with launch._bind(settings) as listener:
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        wait_until(lambda: server.started)
        server.address = listener.getsockname()
        yield server
        server.should_exit = True
        thread.join()


@pytest.fixture
def connect(server, monkeypatch):
    def connect(idle_seconds=600):
        monkeypatch.setattr(server.config, "timeout_keep_alive", idle_seconds)
        return socket.create_connection(server.address, timeout=30)

    return connect


def reply_on(link):
    (reply := HTTPResponse(link)).begin()
    return reply.status, reply.read()


def test_a_body_that_stalls_gets_408_and_its_connection_is_closed(connect, monkeypatch):
    monkeypatch.setattr(wire, "BODY_SECONDS", 0.05)
    with connect() as link:
        link.sendall(POST + b'Content-Length: 100\r\n\r\n{"rows": [')
        status, body = reply_on(link)
        assert status == 408 and "did not arrive" in json.loads(body)["error"]
        assert link.recv(1) == b""


@pytest.mark.parametrize("sent", [b"", POST])
def test_a_client_that_never_asks_is_dropped(connect, sent):
    with connect(idle_seconds=0.1) as link, suppress(ConnectionError):
        link.sendall(sent)
        assert link.recv(1) == b""


def test_a_client_that_stalls_after_a_refusal_is_dropped(connect):
    with connect(idle_seconds=1) as link:
        link.sendall(b"POST /nowhere HTTP/1.1\r\nContent-Length: 100\r\n\r\n")
        assert reply_on(link)[0] == 404
        link.sendall(b"{")
        assert link.recv(1) == b""


def test_endless_headers_are_refused(connect):
    with connect() as link:
        link.sendall((POST + b"Cookie: ").ljust((64 << 10) + 1, b"x"))
        assert reply_on(link) == (400, b"The headers are over 65,536 bytes.")


def test_an_offer_of_http2_is_declined_and_the_body_is_read(connect, rows):
    body = json.dumps({"rows": rows * 200}).encode()
    offer = b"Connection: Upgrade, HTTP2-Settings\r\nHTTP2-Settings: AAEAAEAA\r\nUpgrade: h2c\r\n"
    with connect() as link:
        for _ in range(2):
            link.sendall(POST + offer + b"Content-Length: %d\r\n\r\n" % len(body) + body)
            status, reply = reply_on(link)
            assert (status, len(json.loads(reply)["outputs"]["probs"])) == (200, len(rows) * 200)


def test_a_first_refusal_is_a_rise_from_zero(connect):
    with connect() as link:
        link.sendall(b"GET /metrics HTTP/1.1\r\n\r\n")
        assert b'shardrec_reloads_total{result="refused"} 0.0' in reply_on(link)[1]
