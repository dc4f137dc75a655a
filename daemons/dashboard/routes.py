"""Which path gives what. Each view is a blocking function from a query's parameters to JSON."""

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
from .fair_share import Shares
from .overview import Picture
from .pool_client import Source

PAGE = Path(__file__).with_name("page")
LONGEST_BODY = 1 << 20
Query = Mapping[str, str]


class Site:
    def __init__(self, source: Source, rights_of: RightsOf) -> None:
        self.shares = Shares(source)
        self._source = source
        picture, dags = Picture(source), Dags(source, rights_of)
        self._views: dict[str, Callable[[Query], object]] = {
            "pool": lambda query: picture.now(_number(query, "after")),
            "queue": lambda query: jobs.page(
                source, query.get("status", ""), query.get("search", ""), query.get("after", "")
            ),
            "job": lambda query: jobs.one(source, _job(query)),
            "batches": lambda query: timeline.batches(source),
            "timeline": lambda query: timeline.of(source, query.get("batch", "")),
            "dags": lambda query: dags.listed(),
            "dag": lambda query: dags.drawn(_job(query)),
            "shares": lambda query: self.shares.now(),
            "pair": lambda query: playground.pair(source, _job(query)),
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
        return _complaint(404, "there is no such view")

    async def _verdicts(self, request: Request) -> Response:
        """It is a POST only for the ads' length: nothing changes."""
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > LONGEST_BODY:
                return _complaint(413, f"the ads are longer than {LONGEST_BODY >> 20} MiB")
        return await _answer(
            lambda: playground.judge(msgspec.json.decode(body, type=playground.Pair))
        )

    async def _metrics(self, request: Request) -> Response:
        text = await trio.to_thread.run_sync(metrics.exposition, self._source)
        return Response(text, media_type=CONTENT_TYPE_LATEST)


async def _answer(work: Callable[[], object]) -> Response:
    try:
        body = await trio.to_thread.run_sync(lambda: to_json(work()), abandon_on_cancel=True)
    except (NoPool, ConnectionLost) as error:
        return _complaint(503, str(error))
    except (MinicondorError, ClassAdException, OSError, msgspec.MsgspecError) as error:
        return _complaint(400, str(error))
    return Response(body, media_type="application/json")


def _complaint(status: int, text: str) -> Response:
    return Response(to_json({"error": text}), status, media_type="application/json")


def _job(query: Query) -> JobId:
    return jobs.parse_id(query.get("id", ""))


def _number(query: Query, name: str) -> int:
    text = query.get(name, "0")
    if not (text.isdecimal() and len(text) < 19):
        raise MinicondorError(f"{name} must be a whole number")
    return int(text)
