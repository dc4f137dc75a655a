"""The URL routes. Each view is a blocking function from a request to JSON."""

from collections.abc import Callable

import msgspec
import trio
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from minicondor.model.jobs import JobId

from . import jobs, metrics, playground, queue, reports, timeline
from .dags import Dags, RightsOf
from .overview import Overview
from .pool_client import PoolClient
from .serving import PAGE, answer, answer_post, error_response, number_in
from .usage_history import UsageHistory


class Site:
    def __init__(self, client: PoolClient, rights_of: RightsOf) -> None:
        self.usage_history = UsageHistory(client)
        self._client = client
        overview, dags = Overview(client), Dags(client, rights_of)
        self._views: dict[str, Callable[[Request], object]] = {
            "contact": lambda asked: client.totals().schedd,
            "pool": lambda asked: overview.now(number_in(asked, "after")),
            "queue": lambda asked: queue.page(
                client, _text(asked, "status"), _text(asked, "search"), number_in(asked, "page", 1)
            ),
            "job": lambda asked: jobs.details_of(client, _job(asked)),
            "batches": lambda asked: timeline.batches(client),
            "timeline": lambda asked: timeline.of_batch(client, _text(asked, "batch")),
            "report": lambda asked: reports.of_batch(client, _text(asked, "batch")),
            "dags": lambda asked: dags.list_dags(),
            "dag": lambda asked: dags.drawing(_job(asked)),
            "shares": lambda asked: self.usage_history.now(),
            "pair": lambda asked: playground.pair(client, _job(asked)),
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
            return await answer(lambda: view(request))
        return error_response(404, "there is no such view")

    async def _verdicts(self, request: Request) -> Response:
        """It is a POST only for the ads' length: nothing changes."""
        decoder = msgspec.json.Decoder(playground.Pair)
        return await answer_post(
            request, lambda body: playground.evaluate_match(decoder.decode(body))
        )

    async def _metrics(self, request: Request) -> Response:
        text = await trio.to_thread.run_sync(metrics.exposition, self._client)
        return Response(text, media_type=CONTENT_TYPE_LATEST)


def _text(request: Request, name: str) -> str:
    return request.query_params.get(name, "")


def _job(request: Request) -> JobId:
    return jobs.parse_id(_text(request, "id"))
