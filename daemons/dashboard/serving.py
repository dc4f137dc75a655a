"""Serving a page on the loopback interface, behind a secret. The debugger's is served so too."""

import signal
import socket
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path

import hypercorn.config
import hypercorn.trio
import msgspec
import trio
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp

from minicondor.classad import ClassAdException
from minicondor.errors import MinicondorError
from minicondor.htcondor.connection import NoPool
from minicondor.wire.codec import to_json
from minicondor.wire.message import ConnectionLost

from ..tasks import background_tasks
from .access_control import AccessControl

PAGE = Path(__file__).with_name("page")
MAX_BODY = 1 << 20


def serve(
    site: ASGIApp, port: int, secret: str, notice: str, *tasks: Callable[[], Awaitable[object]]
) -> None:
    """Print the address and the notice, and answer until SIGINT or SIGTERM."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        problem = f"cannot listen on port {port}: {error.strerror}; choose another with --port"
        raise MinicondorError(problem) from None
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/{secret}/"
    config = hypercorn.config.Config()
    config.bind, config.loglevel = [f"fd://{listener.detach()}"], "WARNING"
    config.include_server_header, config.graceful_timeout = False, 0.5

    async def run() -> None:
        with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:

            async def asked_to_stop() -> None:
                await anext(signals)

            print(url, flush=True)
            print(notice, file=sys.stderr)
            async with background_tasks(*tasks):
                guarded = AccessControl(site, secret)
                await hypercorn.trio.serve(guarded, config, shutdown_trigger=asked_to_stop)  # type: ignore[arg-type]

    trio.run(run)


async def answer(work: Callable[[], object]) -> Response:
    """The result of a blocking function, or its error, as JSON."""
    try:
        body = await trio.to_thread.run_sync(lambda: to_json(work()), abandon_on_cancel=True)
    except (NoPool, ConnectionLost) as error:
        return error_response(503, str(error))
    except (MinicondorError, ClassAdException, OSError, msgspec.MsgspecError) as error:
        return error_response(400, str(error))
    return Response(body, media_type="application/json")


async def answer_post(request: Request, work: Callable[[bytes], object]) -> Response:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MAX_BODY:
            return error_response(413, f"that is longer than {MAX_BODY >> 20} MiB")
    return await answer(lambda: work(body))


def error_response(status: int, text: str) -> Response:
    return Response(to_json({"error": text}), status, media_type="application/json")


def number_in(request: Request, name: str, default: int = 0) -> int:
    text = request.query_params.get(name, str(default))
    if not (text.isdecimal() and len(text) < 10):
        raise MinicondorError(f"{name} must be a whole number of at most 9 digits")
    return int(text)
