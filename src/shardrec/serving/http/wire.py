"""Replies, refusals and request bodies, as ASGI and JSON carry them."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Any, NamedTuple

import msgspec

from shardrec.errors import InputError, suggest
from shardrec.serving.scorer import TooLargeError

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Headers = Sequence[tuple[bytes, bytes]]

RETRY_SOON: Headers = ((b"retry-after", b"1"),)
_SHALLOW = msgspec.json.Decoder(dict[str, msgspec.Raw])
BODY_SECONDS = 30
MAX_ARRIVING_BODIES = 32
"""The bodies that are still arriving may hold as many bytes as this many of the largest."""


class Reply(NamedTuple):
    body: bytes
    status: int = 200
    content_type: bytes = b"application/json"
    headers: Headers = ()

    @classmethod
    def of(cls, content: object) -> "Reply":
        return cls(msgspec.json.encode(content))

    @classmethod
    def error(cls, status: int, message: str, headers: Headers = ()) -> "Reply":
        # A message may quote half of a surrogate pair, which only an escape can carry.
        return cls(json.dumps({"error": message}).encode(), status, headers=headers)

    async def send_to(self, send: Send) -> None:
        own = (b"content-type", self.content_type), (b"content-length", b"%d" % len(self.body))
        headers = [*own, *self.headers]
        await send({"type": "http.response.start", "status": self.status, "headers": headers})
        await send({"type": "http.response.body", "body": self.body})


class RefusalError(Exception):
    """A request is answered with a status of its own. A plain `InputError` gets 400."""

    def __init__(self, status: int, message: str, headers: Headers = ()) -> None:
        self.reply = Reply.error(status, message, headers)


class Bodies:
    """Reads requests' bodies within the limits on their size and time."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes, self._arriving = max_bytes, 0

    async def read(self, receive: Receive) -> bytes:
        chunks, size = list[bytes](), 0
        try:
            async with asyncio.timeout(BODY_SECONDS):
                while (message := await receive())["type"] == "http.request":
                    chunks.append(chunk := message.get("body", b""))
                    size, self._arriving = size + len(chunk), self._arriving + len(chunk)
                    self._check(size)
                    if not message.get("more_body"):
                        return b"".join(chunks)
                raise InputError("The connection closed before the body was whole.")
        except TimeoutError:
            cause = f"The body did not arrive within {BODY_SECONDS} seconds."
            raise RefusalError(408, cause, [(b"connection", b"close")]) from None
        finally:
            self._arriving -= size

    def _check(self, size: int) -> None:
        if size > self._max_bytes:
            raise TooLargeError(
                f"The body is over {self._max_bytes:,} bytes. "
                "Send fewer rows at a time, or raise --max_body_bytes."
            )
        if self._arriving > MAX_ARRIVING_BODIES * self._max_bytes:
            raise RefusalError(503, "Too many large bodies are arriving. Try again.", RETRY_SOON)


def _parse(text: bytes) -> Any:
    """As in TensorFlow Serving, NaN and Infinity may be numbers."""
    try:
        try:
            return msgspec.json.decode(text)
        except ValueError:  # The faster parser takes strict JSON only.
            return json.loads(text)
    except ValueError as error:
        raise InputError(f"The body is not JSON: {error}.") from None


def parsed(value: Any) -> Any:
    """A value of `parse_object`'s, even if that left it as text."""
    return _parse(value) if isinstance(value, bytes) else value


def parse_object(body: bytes, keys: Collection[str], unparsed: str | None = None) -> dict[str, Any]:
    """A JSON object with none but these keys. `unparsed` may be left as its valid JSON's bytes."""
    try:
        parts = {key: bytes(raw) for key, raw in _SHALLOW.decode(body).items()}
    except ValueError:
        content = _parse(body)
    else:
        content = {key: text if key == unparsed else _parse(text) for key, text in parts.items()}
    if not isinstance(content, dict):
        raise InputError(f"The body must be a JSON object. Its keys can be: {', '.join(keys)}.")
    for key in content:
        if key not in keys:
            raise InputError(f"The body has the key {key!r:.60}. {suggest(key[:60], keys)}")
    return content
