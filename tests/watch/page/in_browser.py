"""The page in Chromium. Not named test_*, so only `make browser` needs a browser."""

import queue
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright
from support.faults import once
from support.fleet import declare_fleet, declare_pipeline, release, running
from support.followed import Followed
from support.world import World

from dectl.watch.events import Observer
from dectl.watch.server import serving

TAG = "2026.12.31-build.4711-g0123456789abcdef012345"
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
    expect(page.locator(".origin").first).to_contain_text(MARKUP)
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
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    expect(page.locator("nav .state")).to_have_text("Cannot reach the watcher")
    expect(page.locator("nav")).to_be_in_viewport()


def test_a_try_that_is_due_is_not_shown_as_past(site, states):
    state = replace(states.failing, retry_at=states.failing.last.finished_at + 2)
    page = site.open(state)
    expect(page.locator(".facts")).to_contain_text(re.compile(r"Next try in \d s"))
    site.server.close()
    site.refresh(state)
    expect(page.locator(".facts")).to_contain_text("Next try in the next round")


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
    page.locator("#filter").fill("")
    page.locator("[id='pipeline/desk-150']").scroll_into_view_if_needed()
    expect(page.locator("nav")).to_be_in_viewport()
    page.locator("nav").get_by_text("Rounds").click()
    expect(page.locator("#rounds h2")).to_be_in_viewport()


@pytest.fixture
def live(browser):
    """Four busy pipelines in three waves, a watcher that applies, and a phone that shows it."""
    with World(example=None, http=True) as world, browser.new_context() as context:
        rollout = {"waves": [1, 2], "verify": {"for": "10s", "max_failed": "10%"}}
        declare_fleet(world, 4, rollout=rollout)
        world.holds(traffic={"*": 1})
        followed = Followed(world)
        world.apply()
        page = context.new_page()
        page.set_viewport_size({"width": 390, "height": 800})
        with serving("127.0.0.1:0", lambda: followed.watcher.state, world.clock.wall) as url:
            yield SimpleNamespace(world=world, followed=followed, page=page, url=url)


def states_shown(live):
    """Load the page, compare each row's tag with what really runs, and return the rows' words."""
    page = live.page
    page.goto(live.url)
    images = page.locator(".pipeline .images code:visible")
    assert images.all_inner_texts() == [f"acme/ocr:{tag}" for tag in running(live.world).values()]
    assert images.evaluate_all("all => all.every(e => e.getBoundingClientRect().right <= 390)")
    words = "rows => rows.map(r => [...r.querySelectorAll('.state, .note')].map(e => e.innerText))"
    rows = page.locator(".pipeline").evaluate_all(words)
    return [", ".join(word.strip() for word in row) for row in rows]


def test_in_the_middle_of_a_release_each_row_is_true(live):
    paused, go_on = queue.Queue(), threading.Event()

    def pause_in_wave_2(state):
        steps = state.applying.steps.values() if state.applying else ()
        if sum(step.wave == 2 and bool(step.events) for step in steps) == 2:
            paused.put(True)
            go_on.wait(30)

    release(live.world, TAG)
    sha = live.followed.push()
    live.followed.start(Observer(pause_in_wave_2), apply=True)
    with ThreadPoolExecutor() as pool:
        result = pool.submit(live.followed.round)
        try:
            paused.get(timeout=30)
            assert states_shown(live) == [
                "Done, wave 1",
                *["Verifying, wave 2"] * 2,
                "Ready, waits for wave 3",
            ]
            expect(live.page.locator("h1")).to_have_text("Applying wave 2 of 3")
            expect(live.page.locator(".facts")).to_contain_text(sha[:12])
            expect(live.page.locator(".pipeline").nth(1)).to_contain_text(
                re.compile(r"[1-9]\d* events?, 0 failed")
            )
        finally:
            go_on.set()
    assert result.result()[0] == "applied"
    assert states_shown(live) == ["Ready"] * 4


def test_after_a_failure_and_under_its_hold_each_row_is_true(live):
    world, followed, page = live.world, live.followed, live.page
    world.holds(images={f"acme/ocr:{TAG}": "fails"})
    release(world, TAG)
    followed.push("Release it")
    followed.start(apply=True)
    followed.round()
    waiting = ["Ready, waits for a hold"] * 3
    assert states_shown(live) == ["Failing, apply failed, held", *waiting]

    assert world.dectl("rollback pipeline/scans-01 --yes").code == 0
    world.write("NOTES.md", "A note.")
    followed.push("Add a note")
    world.clock.sleep(60)
    followed.round()
    assert states_shown(live) == ["Ready, held", *waiting]
    expect(page.locator(".origin")).to_contain_text("Release it")
    for query in ("attention=1", "q=pipeline/scans-01", f"q={TAG}"):
        page.goto(f"{live.url}/?{query}")
        expect(page.locator(".pipeline:visible h3")).to_have_text(["scans-01"])


def test_while_the_cluster_hangs_nothing_is_green(live):
    hanging, go_on = threading.Event(), threading.Event()
    live.followed.start(apply=True, interval=5)
    live.followed.round()
    assert states_shown(live) == ["Ready"] * 4
    ready = live.page.locator(".pipeline .state").first
    green = ready.evaluate("e => getComputedStyle(e).color")
    hang = once(lambda _: True, lambda: (hanging.set(), go_on.wait(30)))
    with live.world.wrapped(hang), ThreadPoolExecutor() as pool:
        pool.submit(live.followed.round)
        try:
            assert hanging.wait(30)
            live.world.clock.sleep(20)
            assert states_shown(live) == ["Ready"] * 4
            expect(live.page.locator("h1")).to_have_text("Stale: cannot read the cluster")
            expect(ready).not_to_have_css("color", green)
        finally:
            go_on.set()
    live.page.reload()
    expect(live.page.locator("h1")).to_have_text("All is well")
