"""The page in Chromium. Not named test_*, so only `make browser` needs a browser."""

import shutil
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright
from support.fleet import declare_fleet, declare_pipeline, release
from support.followed import Followed
from support.world import World

from dectl.watch.events import Observer
from dectl.watch.server import serving

MARKUP = '<img src=x> </script> "quoted" & <b>bold</b>'


@pytest.fixture(scope="module")
def states():
    """What a real watcher published, as its cluster went from well to worse."""
    with World(example=None) as world:
        declare_fleet(world, 12)
        declare_pipeline(world, "scans-03", image_tag="1.1")
        followed, published = Followed(world), []
        watcher = followed.start(Observer(on_state=published.append), apply=True)
        found = SimpleNamespace(empty=watcher.state)
        followed.round()
        found.applying = [each for each in published if each.applying][-1]
        followed.round()
        found.healthy = watcher.state
        world.ui.edit("pipeline/scans-02", {"description": MARKUP})
        followed.round()
        found.drifted = watcher.state
        world.holds(images={"acme/ocr:2.0": "crashes"})
        release(world, "2.0")
        followed.push(MARKUP)
        followed.round()
        found.failing = watcher.state
        return found


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    assert program, "Install chromium."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )


class Site:
    def __init__(self, page, server):
        self.page, self.server, self.state, self.late = page, server, None, 0
        self.url = server.enter_context(serving("127.0.0.1:0", lambda: self.state, self._now))
        page.clock.install()

    def open(self, state, query=""):
        self.state = state
        self.page.goto(f"{self.url}/{query}")
        return self.page

    def refresh(self, state):
        self.state = state
        self.page.clock.run_for(5000)

    def _now(self):
        last = self.state.last
        return (last.finished_at if last else self.state.started_at) + self.late


@pytest.fixture
def site(browser):
    with browser.new_context() as context, ExitStack() as server:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda said: "Policy" in said.text and errors.append(said.text))
        yield Site(page, server)
        assert errors == []


def test_the_verdict_follows_the_watcher_and_text_stays_text(site, states):
    page = site.open(states.empty)
    expect(page.locator("h1")).to_have_text("Waiting for the first round")
    site.refresh(states.applying)
    expect(page.get_by_role("progressbar")).to_be_visible()
    site.refresh(states.healthy)
    expect(page).to_have_title("All is well – fleet/local")  # noqa: RUF001
    expect(page.locator(".pipeline:has(.canary) h3")).to_have_text(["scans-03"])
    site.refresh(states.drifted)
    expect(page.locator("h1")).to_have_text("1 drifted")
    expect(page.locator(".commands code").first).to_contain_text(
        "dectl import pipeline/scans-02 -e local"
    )
    site.refresh(states.failing)
    expect(page.locator("h1")).to_contain_text("The apply failed")
    expect(page.locator(".facts")).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)


def test_a_refresh_keeps_the_readers_place(site, states):
    page = site.open(states.healthy, "?q=scans-1")
    expect(page.locator(".pipeline:visible")).to_have_count(3)
    page.locator("#others summary").click()
    page.keyboard.press("/")
    page.keyboard.press("End")
    page.keyboard.press("Backspace")
    assert page.url.endswith("?q=scans-")
    name = page.get_by_role("heading", name="scans-09")
    name.evaluate(
        "e => { e.scrollIntoView({block: 'center'}); getSelection().selectAllChildren(e) }"
    )
    page.evaluate("document.querySelector('#others summary').focus({preventScroll: true})")
    top = name.bounding_box()["y"]

    site.refresh(states.drifted)

    expect(page.locator("#attention")).to_be_attached()
    expect(page.locator("#others summary")).to_be_focused()
    expect(page.locator("#others")).to_have_attribute("open", "")
    expect(page.locator("#filter")).to_have_value("scans-")
    assert page.evaluate("getSelection().toString()") == "scans-09"
    assert name.bounding_box()["y"] == pytest.approx(top, abs=2)
    page.get_by_label("Needs attention").check()
    expect(page.locator(".pipeline:visible h3")).to_have_text(["scans-02"])


def test_nothing_is_green_when_the_watcher_is_stuck_or_gone(site, states):
    page = site.open(states.healthy)
    ready = page.locator(".state.good").first
    green = ready.evaluate("e => getComputedStyle(e).color")
    site.late = 10**6
    site.refresh(states.healthy)
    expect(page.locator("h1")).to_have_text("Stale: the watcher is stuck")
    expect(ready).not_to_have_css("color", green)
    site.late = 0
    site.refresh(states.healthy)
    expect(ready).to_have_css("color", green)
    site.server.close()
    site.refresh(states.healthy)
    expect(page.locator("h1")).to_have_text("Cannot reach the watcher")
    expect(ready).not_to_have_css("color", green)
    assert page.title().startswith("Cannot reach")


def many(state, count):
    first = state.reading.objects[0]
    names = (f"desk-{number:03}" for number in range(count))
    copies = [replace(first, address=first.address._replace(name=name)) for name in names]
    return replace(state, reading=replace(state.reading, objects=copies))


def test_300_pipelines_fit_a_phone(site, states):
    site.page.set_viewport_size({"width": 375, "height": 700})
    page = site.open(many(states.failing, 300))
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.locator("#filter").fill("DESK-29 ocr")
    expect(page.locator("#matches")).to_have_text("10 shown")
