import json
import os
import shutil
from pathlib import Path

import pytest
from service_process import Swot, free_port, long_job, small_job

import swot

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not program:
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser, server, strict_server):
    """Fails the test on a script error, a blocked load or a request to any other host."""
    page, faults = browser.new_page(viewport={"width": 1360, "height": 900}), []
    own = (server.url, strict_server.url, "blob:", "data:")
    page.on("pageerror", faults.append)
    page.on("console", lambda note: "Security Policy" in note.text and faults.append(note.text))
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    yield page
    page.close()
    assert not faults


def solve_text(page, job):
    page.get_by_text("JSON, YAML or TOML").click()
    page.locator("#text").fill(json.dumps(job))
    page.locator("#solve").click()


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button, exact=True).click()
    return Path(download.value.path()).read_text()


def test_from_the_form_to_a_chart_and_plans(page, server):
    page.goto(server.url)
    expect(page.locator("[name=nodes]")).to_have_value("8")
    page.get_by_label("Size").fill("32 Mb")
    page.locator("#solve").click()
    expect(page.get_by_role("alert")).to_contain_text("could be bits or bytes")
    page.get_by_label("Size").fill("32 MB")
    page.locator("#solve").click()
    expect(page.locator("#state")).to_have_text("succeeded")
    expect(page.locator("#figures")).to_contain_text("1.14 ms")
    expect(page.locator("#baselines")).to_contain_text("Strawman1.48 ms")

    chart = page.locator("#gantt")
    chart.hover(position={"x": 100, "y": 35})
    expect(page.get_by_role("tooltip")).to_contain_text("switch 0: step 0")
    expect(page.get_by_role("tooltip")).to_contain_text("0→")
    whole = chart.screenshot()
    page.get_by_label("Zoom in").click()
    expect(chart).to_have_accessible_name("Timeline of each switch from 285 µs to 855 µs")
    assert chart.screenshot() != whole
    chart.hover(position={"x": 84, "y": 35})
    page.mouse.wheel(0, -347)
    expect(chart).to_have_accessible_name("Timeline of each switch from 285 µs to 570 µs")

    schedule = swot.Schedule.model_validate_json(downloaded(page, "Schedule"))
    page.get_by_label("Rank").fill("5")
    assert downloaded(page, "Shim plan of rank") == swot.shim_plan(schedule, 5).model_dump_json()
    assert json.loads(downloaded(page, "Controller plan"))["digest"] == schedule.digest
    page.reload()
    expect(page.locator("#figures")).to_contain_text("1.14 ms")


def test_a_search_is_watched_and_cancelled(page, server):
    page.goto(server.url)
    expect(page.locator("[name=nodes]")).to_have_value("8")
    solve_text(page, long_job())
    expect(page.locator("#gantt")).to_be_visible()
    expect(page.locator("#progress")).to_be_visible()
    expect(page.locator("#state")).to_have_text("running")
    expect(page.get_by_text("Controller plan")).to_be_disabled()
    page.locator("#cancel").click()
    expect(page.locator("#state")).to_have_text("cancelled")
    expect(page.get_by_text("Controller plan")).to_be_enabled()


def test_a_sweep_is_plotted(page, server):
    page.goto(server.url)
    page.locator("#example").select_option(index=2)
    expect(page.locator("[name=nodes]")).to_have_value("16")
    page.get_by_label("Values").fill("1, 2, 4")
    page.locator("#run-sweep").click()
    expect(page.locator("#title")).to_have_text("Sweep over switches: 3 of 3 points")
    expect(page.locator("#plot")).to_be_visible()
    assert page.locator("#plot").evaluate("image => image.decode().then(() => image.naturalWidth)")
    assert len(downloaded(page, "Download CSV").splitlines()) == 4
    page.locator("#points a").last.click()
    expect(page.locator("#title")).to_contain_text("16 nodes and 4 switches")


def test_a_sweep_is_one_recent_entry_and_a_linked_job_can_be_edited(page, server, client):
    job_id = client.submit(small_job(kind="allgather", size="6 MB")).id
    client.sweep({"job": small_job(), "vary": {"switches": list(range(1, 9))}})
    page.goto(f"{server.url}#jobs/{job_id}")
    page.get_by_role("button", name="Edit").click()
    expect(page.locator("[name=kind]")).to_have_value("allgather")
    page.locator("#solve").click()
    expect(page.locator("#figures")).to_contain_text("answered from the store")
    entries = page.locator("#recent a")
    expect(entries.nth(2)).to_contain_text("allgather of 6 MB")
    entries.nth(1).click()
    expect(page.locator("#title")).to_have_text("Sweep over switches: 8 of 8 points")


def test_a_narrow_page_scrolls_to_the_result(page, server):
    page.set_viewport_size({"width": 400, "height": 700})
    page.goto(server.url)
    expect(page.locator("[name=nodes]")).to_have_value("8")
    page.locator("#solve").click()
    expect(page.locator("#title")).to_be_in_viewport()


def test_a_search_is_followed_across_a_restart(browser, tmp_path):
    settings = {"port": free_port(), "takeover_time": "2 s"}
    with browser.new_page() as page:
        with Swot(tmp_path, **settings) as server:
            page.goto(f"{server.url}#jobs/{server.client().submit(long_job()).id}")
            expect(page.locator("#state")).to_have_text("running")
        expect(page.locator("#state")).to_have_text("reconnecting")
        page.locator("#cancel").click()
        expect(page.get_by_role("alert")).to_have_text("The service cannot be reached.")
        with Swot(tmp_path, **settings):
            page.locator("#cancel").click()
            expect(page.locator("#state")).to_have_text("cancelled")


def test_a_key_is_asked_for_and_names_stay_text(page, strict_server):
    page.goto(strict_server.url)
    for key in ("“page”", "page"):  # no header can hold the first, as pasted from a document
        page.get_by_label("API key").fill(key)
        page.get_by_text("Use this key").click()
    name = "<img src=x id=injected>"
    solve_text(page, small_job(name=name))
    expect(page.locator("#title")).to_contain_text(name)
    page.locator("#gantt").hover(position={"x": 100, "y": 35})
    expect(page.get_by_role("tooltip")).to_contain_text(name)
    expect(page.locator("#recent")).to_contain_text(name)
    expect(page.locator("#injected")).to_have_count(0)
    expect(page.locator("#show-form")).to_be_disabled()


def test_the_api_docs_run_an_example(page, server):
    page.goto(f"{server.url}/docs")
    page.locator(".opblock-summary-path", has_text="/solve").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("completion_time_us")
