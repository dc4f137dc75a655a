import contextlib
import os
import shutil
import subprocess

import pytest

from minicondor.testing import Pool


@contextlib.contextmanager
def _serving(pool, *flags):
    command, environment = ["minicondor", "dashboard", *flags], os.environ | pool.environment
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            server.url = server.stdout.readline().strip()
            yield server
        finally:
            server.terminate()
    assert server.returncode == 0


@pytest.fixture(scope="session")
def serving():
    """`with serving(pool) as server` runs `minicondor dashboard`, which printed `server.url`."""
    return _serving


@pytest.fixture(scope="module")
def shared_pool():
    with Pool() as pool:
        yield pool


@pytest.fixture(scope="module")
def url(shared_pool):
    with _serving(shared_pool) as server:
        yield server.url


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    chromium = shutil.which("chromium") or pytest.fail("install chromium, and put it on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A test fails if its page throws, opens a dialog, breaks its policy or asks another host."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 760}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.on("request", lambda asked: "//127.0.0.1:" in asked.url or faults.append(asked.url))
        yield page
    assert faults == []
