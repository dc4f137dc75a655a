import contextlib
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from minicondor.testing import Pool

TIMEOUT = 45
# A page fails its test if it throws, or breaks its policy, as by asking another host for anything.
_RECORD_FAULTS = """() => {
    const note = (text) => (sessionStorage.faults = `${sessionStorage.faults ?? ""}${text}\\n`);
    addEventListener("error", (event) => note(`${event.message} ${event.error?.stack}`));
    addEventListener("unhandledrejection", ({ reason }) => note(`${reason} ${reason?.stack}`));
    addEventListener("securitypolicyviolation", (event) => note(event.violatedDirective));
}"""
_FIND = """return [...document.querySelectorAll(arguments[0])]
    .filter((each) => `${each.textContent} ${each.ariaLabel}`.includes(arguments[1]))"""


@contextlib.contextmanager
def _serving(pool, *flags, command="dashboard"):
    command = ["minicondor", command, *map(str, flags)]
    environment = os.environ | (pool.environment if pool else {})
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


class Page:
    """A browser's one tab. Elements are named by a CSS selector, and some of their words."""

    def __init__(self, name, downloads):
        self.name, self._downloads = name, downloads
        self.driver = {"chromium": _chromium, "firefox": _firefox}[name](downloads)
        self.driver.script.pin(_RECORD_FAULTS)
        self.run = self.driver.execute_script

    def open(self, url):
        self.driver.get(url)

    def resize(self, width, height=800):
        size, tab = {"width": width, "height": height}, self.driver.current_window_handle
        self.driver.browsing_context.set_viewport(context=tab, viewport=size)

    def until(self, condition, timeout=TIMEOUT, what="it"):
        __tracebackhide__ = True
        deadline = time.monotonic() + timeout
        while not (result := condition()):
            if time.monotonic() > deadline:
                shown = self.run("return document.body.innerText")
                pytest.fail(f"waited in vain for {what}\n{self.faults()}\n{shown[:3000]}")
            time.sleep(0.1)
        return result

    def texts(self, selector, words=""):
        return self.run(f"{_FIND}.map((each) => each.textContent)", selector, words)

    def find(self, selector, words=""):
        __tracebackhide__ = True
        what = f"{selector} with {words!r}"
        return self.until(lambda: self.run(_FIND, selector, words), what=what)[0]

    def expect(self, selector, texts):
        """Wait for exactly these texts, or for this number of elements."""
        __tracebackhide__ = True
        measure = len if isinstance(texts, int) else list
        self.until(lambda: measure(self.texts(selector)) == texts, what=f"{selector}: {texts}")

    def click(self, selector, words=""):
        element = self.find(selector, words)
        self.run("arguments[0].scrollIntoView({block: 'center', inline: 'center'})", element)
        element.click()

    def fill(self, selector, text):
        script = "arguments[0].value = arguments[1]; arguments[0].dispatchEvent(new Event('input'))"
        self.run(script, self.find(selector), text)

    def press(self, *keys):
        from selenium.webdriver import ActionChains, Keys

        typed = (getattr(Keys, key) if key.isupper() else key for key in keys)
        ActionChains(self.driver).send_keys(*typed).perform()

    def focused(self):
        return self.run("const it = document.activeElement; return it.ariaLabel ?? it.textContent")

    def download(self, button, name):
        (file := self._downloads / name).unlink(missing_ok=True)
        self.click("button", button)
        self.until(lambda: file.exists() and file.stat().st_size, what=name)
        return file

    def faults(self):
        return self.run("return location.protocol === 'http:' && sessionStorage.faults || ''")

    def check_layout(self, name):
        """Nothing widens the page. With $SCREENSHOTS, a picture of it goes into that folder."""
        page = "document.documentElement"
        width, height = self.run("return [innerWidth, innerHeight]")
        if folder := os.environ.get("SCREENSHOTS"):
            self.resize(width, min(2400, self.run(f"return {page}.scrollHeight")))
            self.driver.save_screenshot(Path(folder, f"{name}-{width}-{self.name}.png"))
            self.resize(width, height)
        assert self.run(f"return {page}.scrollWidth") <= width, name


def _program(name):
    return shutil.which(name) or pytest.fail(f"{name} is not on PATH; see docs/development.md")


def _chromium(downloads):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location, options.enable_bidi = _program("chromium"), True
    for flag in ("headless", "no-sandbox", "disable-gpu", "disable-dev-shm-usage", "no-pings"):
        options.add_argument(f"--{flag}")
    options.add_argument("--disable-background-networking")
    options.add_argument("--disable-component-update")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    return webdriver.Chrome(options, webdriver.ChromeService(_program("chromedriver")))


def _firefox(downloads):
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = _program("firefox-esr"), True
    options.add_argument("-headless")
    for name, value in {
        "network.dns.disabled": True,
        "network.proxy.type": 0,
        "network.captive-portal-service.enabled": False,
        "network.connectivity-service.enabled": False,
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
        "browser.download.viewableInternally.enabledTypes": "",
    }.items():
        options.set_preference(name, value)
    return webdriver.Firefox(options, webdriver.FirefoxService(_program("geckodriver")))


@pytest.fixture(scope="session")
def browsers(tmp_path_factory):
    """Each browser is started once, when a test first needs it."""
    pages = {}

    @contextlib.contextmanager
    def visit(name):
        if name not in pages:
            pages[name] = Page(name, tmp_path_factory.mktemp(name))
        (page := pages[name]).resize(1280)
        try:
            yield page
            assert page.faults() == ""
        finally:
            page.run(
                "if (location.protocol === 'http:') sessionStorage.clear(), localStorage.clear()"
            )
            page.open("about:blank")

    yield visit
    for page in pages.values():
        page.driver.quit()


@pytest.fixture
def page(browsers):
    with browsers("chromium") as page:
        yield page


@pytest.fixture(params=["chromium", "firefox"])
def each_page(browsers, request):
    with browsers(request.param) as page:
        yield page
