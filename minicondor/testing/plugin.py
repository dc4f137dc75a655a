"""The pytest plugin: the `pool` fixture, its marker, and the jobs' states in a failure's report.

Pytest loads this in every project, so it imports nothing of ours until a test asks for a pool.
"""

import sys
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from minicondor.testing.pool import Pool


def pytest_configure(config: pytest.Config) -> None:
    text = "pool(**settings): knobs and other arguments for minicondor's pool fixtures"
    config.addinivalue_line("markers", text)


def declared_settings(request: pytest.FixtureRequest) -> dict[str, Any]:
    """From the `pool` markers of the test, its class and its module. The closest wins."""
    markers = reversed(list(request.node.iter_markers("pool")))
    return {name: value for marker in markers for name, value in marker.kwargs.items()}


@pytest.fixture
def pool(
    request: pytest.FixtureRequest, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> Iterator["Pool"]:
    """A minicondor pool of real processes, which tools and `htcondor.Schedd()` also find."""
    from minicondor.testing.pool import Pool

    with Pool(tmp_path, **declared_settings(request)) as running:
        monkeypatch.delenv("MINICONDOR_CONFIG", raising=False)
        for name, value in running.environment.items():
            monkeypatch.setenv(name, value)
        yield running


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    base_pool = sys.modules.get("minicondor.testing.base_pool")
    if base_pool and call.excinfo and not item.config.getoption("fulltrace", False):
        _end_at_the_caller(call.excinfo)
    report = yield
    if base_pool and report.failed and report.when == "call":
        for name, value in getattr(item, "funcargs", {}).items():
            if isinstance(value, base_pool.BasePool):
                report.sections.append((f"jobs in {name}", value.report()))
    return report


def _end_at_the_caller(failure: pytest.ExceptionInfo[BaseException]) -> None:
    """When a pool refuses something, its message says all, and our frames would only bury it."""
    from minicondor.errors import MinicondorError
    from minicondor.testing.base_pool import BasePool

    if not isinstance(failure.value, MinicondorError):
        return
    last_call = None
    entry = failure.tb
    while entry.tb_next:
        caller = entry.tb_frame.f_globals.get("__name__", "")
        callee = entry.tb_next.tb_frame.f_locals.get("self")
        if isinstance(callee, BasePool) and not caller.startswith("minicondor."):
            last_call = entry
        entry = entry.tb_next
    if last_call:
        last_call.tb_next = None
