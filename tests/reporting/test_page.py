import shutil

import pytest
from playwright.sync_api import sync_playwright

import agent
from agent.log.dialogue import Message, Request
from agent.log.events import Asked, Screened
from agent.log.state import Run
from tests.support.runs import first
from tests.support.tables import customers, search


@pytest.fixture(scope="module")
def show():
    """Opens a report, and fails the test on any console message or request."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def opened(path, width=1280):
            page, noise = browser.new_page(viewport={"width": width, "height": 800}), []
            page.on("console", lambda message: noise.append(message.text))
            page.on("pageerror", lambda error: noise.append(str(error)))
            page.on("request", lambda request: noise.append(request.url))
            page.goto(path.as_uri())
            assert noise == [path.as_uri()]
            return page

        yield opened


def test_markup_is_shown_as_text(finished, show, markup):
    page = show(finished.path / "report.html")
    card = page.locator("article", has_text="../=cases")
    assert markup in card.locator("h3").inner_text()
    assert "the model's wording" in card.locator("h3").inner_text()
    assert markup in card.locator("pre").first.inner_text()
    assert "<b>bold</b>" in card.locator("table").first.inner_text()
    holiday = page.locator("article", has_text="+holiday").locator("dl").first.inner_text()
    assert "it names <b>bold</b>" in holiday and "December import os" in holiday
    assert page.locator("script, img, td b").count() == 0


def test_it_tells_the_whole_run_and_names_no_user(finished, show):
    page = show(finished.path / "report.html")
    assert page.inner_text("h1").startswith("2 findings")
    assert f"{finished.finished.worth.ndcg.value:.3f}" in page.inner_text(".tiles")
    assert page.locator("article > .particulars .heat").count() == page.locator(".charts svg").count() == 2
    assert "Recent bestsellers" in page.inner_text("#worth") and "Buying again" in page.inner_text("#known")
    text = page.text_content("main")
    assert all(pattern.reason in text for pattern in finished.patterns)
    assert first(finished, "asked").requests[0].messages[-1].content.strip() in text
    assert finished.seal in text
    assert "u000" not in page.content()


def test_it_fits_a_phone(finished, show):
    page = show(finished.path / "report.html", width=360)
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("before", ["asked", "screened", "judged", "finished"])
def test_an_unfinished_run_is_called_provisional(cut_short, show, before):
    page = show(agent.write_report(cut_short(before)))
    assert "provisional" in page.inner_text(".notice")
    assert "Recall@10" not in page.inner_text(".tiles")


@pytest.mark.parametrize(("filler", "whole"), [("word ", True), ('"<&>"', False)])
def test_two_hundred_hypotheses_stay_under_five_megabytes(finished, show, tmp_path, filler, whole):
    run = Run(tmp_path)
    run.add(finished.started)
    model = next(event for event in finished.events if isinstance(event, Screened))
    for number in range(1, 201):
        request = Request(messages=[Message(role="user", content=f"{number} {filler * 1640}")], wanted=1)
        run.add(Asked(round=number, repair=False, requests=[request]))
        proposal = model.proposal.model_copy(update={"name": f"h{number}"})
        run.add(model.model_copy(update={"round": number, "proposal": proposal}))
    path = agent.write_report(run)
    assert path.stat().st_size < 5_000_000
    assert ("more in run.jsonl" not in path.read_text("utf-8")) == whole
    assert show(path).locator("#others .row").count() == 200


def test_a_tables_report_gives_its_findings_as_text(show, markup, tmp_path):
    table = customers().replace("monthly", markup[:50]).drop(columns=["note", "age"])
    run = search(tmp_path, table=table, outcome="churn", report=True)
    page = show(tmp_path / "report.html")
    text = page.inner_text("main")
    assert markup[:50] in run.findings[0].headline and run.findings[0].headline in text
    assert (
        page.locator("script, img").count() == 0
        and "next choices" not in text
        and "c0-" not in page.content()
    )
