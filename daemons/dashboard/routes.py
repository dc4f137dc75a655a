"""The URL routes. Each view is a blocking function from a query's parameters to JSON."""

from collections.abc import Callable, Mapping
from pathlib import Path

import msgspec
import trio
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from minicondor.classad import ClassAdException
from minicondor.errors import MinicondorError
from minicondor.htcondor.connection import NoPool
from minicondor.model.jobs import JobId
from minicondor.wire.codec import to_json
from minicondor.wire.message import ConnectionLost

from . import jobs, metrics, playground, timeline
from .dags import Dags, RightsOf
from .overview import Overview
from .pool_client import PoolClient
from .usage_history import UsageHistory

PAGE = Path(__file__).with_name("page")
MAX_BODY = 1 << 20
Query = Mapping[str, str]


class Site:
    def __init__(self, client: PoolClient, rights_of: RightsOf) -> None:
        self.shares = UsageHistory(client)
        self._client = client
        overview, dags = Overview(client), Dags(client, rights_of)
        self._views: dict[str, Callable[[Query], object]] = {
            "pool": lambda query: overview.now(_number(query, "after")),
            "queue": lambda query: jobs.page(
                client, query.get("status", ""), query.get("search", ""), query.get("after", "")
            ),
            "job": lambda query: jobs.details_of(client, _job(query)),
            "batches": lambda query: timeline.batches(client),
            "timeline": lambda query: timeline.of_batch(client, query.get("batch", "")),
            "dags": lambda query: dags.list_dags(),
            "dag": lambda query: dags.drawing(_job(query)),
            "shares": lambda query: self.shares.now(),
            "pair": lambda query: playground.pair(client, _job(query)),
        }

    def application(self) -> Starlette:
        return Starlette(
            routes=[
                Route("/api/verdicts", self._verdicts, methods=["POST"]),
                Route("/api/{view}", self._view),
                Route("/metrics", self._metrics),
                Mount("/", StaticFiles(directory=PAGE, html=True)),
            ]
        )

    async def _view(self, request: Request) -> Response:
        if view := self._views.get(request.path_params["view"]):
            return await _answer(lambda: view(request.query_params))
        return _error_response(404, "there is no such view")

    async def _verdicts(self, request: Request) -> Response:
        """It is a POST only for the ads' length: nothing changes."""
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > MAX_BODY:
                return _error_response(413, f"the ads are longer than {MAX_BODY >> 20} MiB")
        return await _answer(
            lambda: playground.evaluate_match(msgspec.json.decode(body, type=playground.Pair))
        )

    async def _metrics(self, request: Request) -> Response:
        text = await trio.to_thread.run_sync(metrics.exposition, self._client)
        return Response(text, media_type=CONTENT_TYPE_LATEST)


async def _answer(work: Callable[[], object]) -> Response:
    try:
        body = await trio.to_thread.run_sync(lambda: to_json(work()), abandon_on_cancel=True)
    except (NoPool, ConnectionLost) as error:
        return _error_response(503, str(error))
    except (MinicondorError, ClassAdException, OSError, msgspec.MsgspecError) as error:
        return _error_response(400, str(error))
    return Response(body, media_type="application/json")


def _error_response(status: int, text: str) -> Response:
    return Response(to_json({"error": text}), status, media_type="application/json")


def _job(query: Query) -> JobId:
    return jobs.parse_id(query.get("id", ""))


def _number(query: Query, name: str) -> int:
    text = query.get(name, "0")
    if not (text.isdecimal() and len(text) < 19):
        raise MinicondorError(f"{name} must be a whole number")
    return int(text)
