"""The debugger's whole life: open a scenario or a replay file, and serve the page."""

import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path

import msgspec
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from minicondor.tools.cli import Arguments, UsageError
from minicondor.tools.pool.debug import COMMAND
from minicondor.tools.pool.flags import port_of

from ..dashboard import serving
from ..dashboard.access_control import secret_from
from ..simulation.pool import SimulatedPool
from ..simulation.scenarios import SCENARIOS, named_scenario
from . import view
from .session import Command, GoTo, Session

PAGE = Path(__file__).with_name("page")


@COMMAND.main
def main(args: Arguments) -> int:
    (first,), policy = args.words or ["one-job"], args.value("policy")
    is_replay = first not in SCENARIOS and (os.path.exists(first) or any(c in first for c in "./"))
    sources = {name: scenario.summary for name, scenario in SCENARIOS.items()}
    sources |= {first: "your replay file"} if is_replay else {}
    if is_replay and ("seed" in args or "bug" in args):
        raise UsageError("a replay file has its own seed and bugs; leave out --seed and --bug")

    def open_pool(name: str) -> SimulatedPool:
        if is_replay and name == first:
            return SimulatedPool.load(name, policy=policy)
        seed = args.integer("seed", minimum=0) or 0
        return named_scenario(name).start(seed=seed, bugs=args.values("bug"), policy=policy)

    session = Session(sources, open_pool, first)
    try:
        if (step := args.integer("step", minimum=0)) is not None:
            session.do(GoTo(step))
        notice = "Open that address in a browser. Ctrl-C ends the debugger."
        serving.serve(application(session), port_of(args), secret_from(""), notice)
    finally:
        session.pool.stop()
    return 0


def application(session: Session) -> Starlette:
    lock = threading.Lock()
    queries: dict[str, Callable[[Request], object]] = {
        "now": lambda asked: view.snapshot(session),
        "step": lambda asked: view.details(session, serving.number_in(asked, "number")),
        "source": lambda asked: view.source(session, serving.number_in(asked, "number")),
        "replay": lambda asked: session.replay_text(),
    }

    async def look(request: Request) -> Response:
        if not (query := queries.get(request.path_params["view"])):
            return serving.error_response(404, "there is no such view")

        def work() -> object:
            with lock:
                return query(request)

        return await serving.answer(work)

    async def act(request: Request) -> Response:
        def work(body: bytes) -> object:
            with lock:
                session.do(msgspec.json.decode(body, type=Command))
                return view.snapshot(session)

        return await serving.answer_post(request, work)

    return Starlette(
        routes=[
            Route("/api/do", act, methods=["POST"]),
            Route("/api/{view}", look),
            Mount("/dashboard", StaticFiles(directory=serving.PAGE)),
            Mount("/", StaticFiles(directory=PAGE, html=True)),
        ]
    )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
