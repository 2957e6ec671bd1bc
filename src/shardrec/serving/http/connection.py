"""uvicorn's fast HTTP protocol, with the limits that it leaves to a proxy."""

import asyncio
import re

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEADER_BYTES = 64 << 10
_UPGRADE = re.compile(rb"(?i)\A((?:[^\r\n]++\r\n)+?)upgrade:[^\r\n]*+\r\n")


class Connection(HttpToolsProtocol):
    """uvicorn would keep endless headers in memory, and a stalled client's socket for ever."""

    _closing: asyncio.TimerHandle | None = None
    _awaits_headers = True
    _unparsed = 0
    """Bytes since the last piece of a body, or the last request."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._close_unless_asked()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stay_open()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._awaits_headers:
            # Java's client offers HTTP/2 with this header, and httptools would then drop the body.
            data = _UPGRADE.sub(rb"\1", data)
        self._unparsed += len(data)
        super().data_received(data)
        if self.transport.is_closing():
            return
        if self._unparsed > MAX_HEADER_BYTES:
            self.send_400_response(f"The headers are over {MAX_HEADER_BYTES:,} bytes.")
        elif self._closing is None and self.cycle.response_complete:
            self._close_unless_asked()  # Any byte cancels uvicorn's own timer.

    def on_headers_complete(self) -> None:
        self._awaits_headers, self._unparsed = False, 0
        self._stay_open()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._awaits_headers = True
        super().on_message_complete()

    def _close_unless_asked(self) -> None:
        self._closing = self.loop.call_later(self.timeout_keep_alive, self.transport.close)

    def _stay_open(self) -> None:
        if self._closing:
            self._closing.cancel()
            self._closing = None
