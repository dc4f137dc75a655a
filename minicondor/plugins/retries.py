"""Retrying a transfer while its server is down, for about as long as HTCondor's curl plugin."""

import os
import socket
import ssl
import time
from collections.abc import Callable, Iterator

from minicondor.errors import MinicondorError

DEFAULT_RETRIES = 20
FEW_RETRIES = 4
FIRST_PAUSE, MAX_PAUSE, MAX_RETRY_AFTER = 0.25, 15.0, 60.0
RETRIED_STATUSES = (408, 429, 500, 502, 503, 504)


class TransientError(Exception):
    """A failure that another try may fix."""

    def __init__(self, problem: str, *, few_retries: bool = False, retry_after: float = 0) -> None:
        """`few_retries` is for an error that seldom goes away."""
        super().__init__(problem)
        self.few_retries = few_retries
        self.retry_after = retry_after


class Retrier:
    def __init__(self) -> None:
        self._failed_servers: set[str] = set()

    def run(
        self, server: str, attempt: Callable[[], None], progress: Callable[[], int] = lambda: 0
    ) -> None:
        """A try that takes `progress` further than any before it starts the count again."""
        # A server that is down is waited for once, not once for each of its files.
        retries = 0 if server in self._failed_servers else configured_retries()
        tries = failures = furthest = 0
        while True:
            try:
                return attempt()
            except TransientError as error:
                if progress() > furthest:
                    failures, furthest = 0, progress()
                tries, failures = tries + 1, failures + 1
                if failures > (min(retries, FEW_RETRIES) if error.few_retries else retries):
                    self._failed_servers.add(server)
                    count = f" ({tries} tries)" if tries > 1 else ""
                    raise MinicondorError(f"{error}{count}") from None
                backoff = min(FIRST_PAUSE * 2.0 ** min(failures - 1, 20), MAX_PAUSE)
                time.sleep(max(backoff, min(error.retry_after, MAX_RETRY_AFTER)))


def configured_retries() -> int:
    if tries := number_variable("HTTP_TRIES"):
        return tries - 1
    for name in ("CONDOR_CURL_MAX_RETRY_ATTEMPTS", "CURL_MAX_RETRY_ATTEMPTS"):
        if retries := number_variable(name):
            return retries
    return DEFAULT_RETRIES


def number_variable(name: str) -> int:
    """0, which is also what an unset variable gives, stands for the default, as in HTCondor."""
    text = os.getenv(name, "").strip() or "0"
    if not text.isdecimal():
        raise MinicondorError(f"{name} must be a whole number, not {text!r}")
    return int(text)


def connection_failure(server: str, error: Exception) -> Exception:
    """What to raise for a library's network error, judged by the errors that led to it."""
    problem, causes = f"{server}: {str(error) or type(error).__name__}", list(_causes(error))
    if any(isinstance(each, ssl.SSLCertVerificationError) for each in causes):
        return MinicondorError(problem)
    # An unknown name and a wrong protocol are usually typos, and each timeout is a long wait.
    few_retries = any(
        isinstance(each, socket.gaierror | TimeoutError) or type(each) is ssl.SSLError
        for each in causes
    )
    return TransientError(problem, few_retries=few_retries)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
