"""The ASGI application. It is bare, since a framework would cost more than scoring a row does."""

import hmac
import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple

from shardrec.errors import InputError
from shardrec.serving.http import docs_page, metrics, openapi, queries, recommending, tf_serving
from shardrec.serving.http.batcher import Batcher
from shardrec.serving.http.settings import Settings
from shardrec.serving.http.stages import StagesWatcher
from shardrec.serving.http.watcher import Watcher
from shardrec.serving.http.wire import (
    Bodies,
    Message,
    Receive,
    RefusalError,
    Reply,
    Send,
    parse_object,
)
from shardrec.serving.scorer import Scorer, TooLargeError
from shardrec.serving.two_stages import TwoStages

logger = logging.getLogger("shardrec")


class Route(NamedTuple):
    method: str
    answer: Callable[[Scorer, bytes], Reply | Awaitable[Reply]]
    is_open: bool = False
    """Whether it needs no token."""


class App:
    def __init__(self, settings: Settings) -> None:
        self._settings, ranker = settings, settings.ranker
        self._watcher = Watcher(settings) if ranker is None else StagesWatcher(settings, ranker)
        self._bodies = Bodies(settings.max_body_bytes)
        self._batcher = Batcher(settings.max_queue_rows)
        self._routes = {
            "/predict": Route("POST", self._predict),
            "/recommend": Route(
                "POST", lambda *given: recommending.recommend(self._stages, *given)
            ),
            "/health": Route("GET", self._health, is_open=True),
            "/schema": Route("GET", self._schema),
            "/metrics": Route("GET", lambda *_: metrics.report()),
            "/openapi.json": Route("GET", self._openapi),
            **{
                path: Route("GET", partial(lambda reply, *_: reply, reply), is_open=True)
                for path, reply in docs_page.files().items()
            },
        }

    @property
    def _stages(self) -> TwoStages | None:
        return self._watcher.stages if isinstance(self._watcher, StagesWatcher) else None

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._live(receive, send)
        began, scorer = time.perf_counter(), self._watcher.scorer
        name, route = self._find(scope["path"])
        try:
            reply = await self._answer(route, scorer, scope, receive)
        except RefusalError as refusal:
            reply = refusal.reply
        except InputError as error:
            reply = Reply.error(413 if isinstance(error, TooLargeError) else 400, str(error))
        except RecursionError:
            reply = Reply.error(400, "The body is nested too deeply. A value's list is flat.")
        except Exception:
            logger.exception("%s failed.", name)
            reply = Reply.error(500, "The server failed. Its log has the cause.")
        metrics.count_request(name, reply.status, time.perf_counter() - began)
        version = (b"shardrec-version", scorer.version.encode())
        await reply._replace(headers=(*reply.headers, version)).send_to(send)

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        self._watcher.start()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        self._watcher.stop()
        await send({"type": "lifespan.shutdown.complete"})

    def _find(self, path: str) -> tuple[str, Route | None]:
        """The route, and its name in the metrics, which is never a client's own text."""
        if route := self._routes.get(path):
            return path, route
        if not (found := tf_serving.PATH.fullmatch(path)):
            return "other", None
        method = "POST" if found["verb"] == ":predict" else "GET"
        answer = partial(self._as_tf_serving, found["name"], found["version"], found["verb"])
        return "/v1/models/{name}" + found["verb"], Route(method, answer)

    async def _answer(
        self, route: Route | None, scorer: Scorer, scope: Message, receive: Receive
    ) -> Reply:
        if route is None:
            raise RefusalError(404, "There is no such route. /docs lists them.")
        if self._settings.token and not route.is_open:
            _check_token(self._settings.token, scope)
        allowed = [route.method, "HEAD"] if route.method == "GET" else [route.method]
        if scope["method"] not in allowed:
            headers = [(b"allow", ", ".join(allowed).encode())]
            raise RefusalError(405, f"This route takes {route.method}.", headers)
        body = b""
        if route.method == "POST":
            body = await self._bodies.read(receive)
            self._batcher.check_room()
        reply = route.answer(scorer, body)
        return reply if isinstance(reply, Reply) else await reply

    async def _predict(self, scorer: Scorer, body: bytes) -> Reply:
        query = queries.predict_query(
            scorer, parse_object(body, queries.PREDICT_KEYS, "rows"), self._settings.max_rows
        )
        outputs = await self._batcher.score(scorer, query)
        return Reply.of({"outputs": outputs, "version": scorer.version, "step": scorer.step})

    async def _as_tf_serving(
        self, name: str, version: str | None, verb: str, scorer: Scorer, body: bytes
    ) -> Reply:
        if self._settings.model_name not in (None, name):
            raise RefusalError(404, f'The model here is named "{self._settings.model_name}".')
        if version not in (None, live := tf_serving.version_of(scorer)):
            raise RefusalError(404, f"Only version {live} is being served.")
        if verb != ":predict":
            about = tf_serving.metadata(scorer, name) if verb else tf_serving.status(scorer)
            return Reply.of(about)
        if b'"b64"' in body:
            content = tf_serving.without_base64(parse_object(body, tf_serving.KEYS))
        else:
            content = parse_object(body, tf_serving.KEYS, "instances")
        query = tf_serving.predict_query(scorer, content, self._settings.max_rows)
        outputs = await self._batcher.score(scorer, query)
        return Reply.of(tf_serving.predictions(content, outputs))

    def _health(self, scorer: Scorer, _: bytes) -> Reply:
        health: dict[str, Any] = {"status": "ok", "version": scorer.version, "step": scorer.step}
        health |= {"ranker_version": stages.ranker.version} if (stages := self._stages) else {}
        return Reply.of(health | {"fresh": self._watcher.is_fresh})

    def _schema(self, scorer: Scorer, _: bytes) -> Reply:
        ranker = {"ranker": recommending.described(stages)} if (stages := self._stages) else {}
        return Reply.of(openapi.schema(scorer) | ranker)

    def _openapi(self, scorer: Scorer, _: bytes) -> Reply:
        return Reply.of(openapi.document(scorer, self._settings))


def _check_token(token: str, scope: Message) -> None:
    scheme, _, given = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
    if not (hmac.compare_digest(given.strip(), token.encode()) and scheme.lower() == b"bearer"):
        cause = "Send the server's token in the header Authorization: Bearer TOKEN."
        raise RefusalError(401, cause, [(b"www-authenticate", b"Bearer")])
