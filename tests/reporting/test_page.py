import io
import re
import shlex
import shutil
import unicodedata

import pytest
from playwright.sync_api import sync_playwright
from pypdf import PdfReader

import agent
from agent.cli.summary import summary
from agent.log.dialogue import Message, Request
from agent.log.events import Asked, Screened
from agent.log.state import Run
from agent.reporting.findings import told
from agent.reporting.report.wording import times
from tests.support.months import RULES, Shop
from tests.support.runs import ROOT, first
from tests.support.tables import customers, search


@pytest.fixture(scope="module")
def show():
    """Opens a report, and fails the test on any console message or request."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def opened(path, width=1280, **options):
            page, noise = browser.new_page(viewport={"width": width, "height": 800}, **options), []
            page.on("console", lambda message: noise.append(message.text))
            page.on("pageerror", lambda error: noise.append(str(error)))
            page.on("request", lambda request: noise.append(request.url))
            page.goto(path.as_uri())
            assert noise == [path.as_uri()]
            return page

        yield opened


def test_markup_is_shown_as_text(finished, show, markup):
    page = show(finished.path / "report.html")
    assert "the model's wording" in page.locator("article h3", has_text=markup).inner_text()
    assert markup in page.locator(".list > li", has_text="../=cases").first.locator("pre").inner_text()
    holiday = page.locator("article", has_text="December import os").inner_text()
    assert "chose “<b>bold</b>" in holiday
    assert page.locator("script, img, li li b, dd b").count() == 0


def test_the_first_screen_says_what_for_how_many_and_what_it_is_worth(finished, show):
    page = show(finished.path / "report.html")
    assert page.inner_text("h1").startswith("2 findings") and "recommendations" in page.inner_text("#verdict")
    assert "events.csv" in page.inner_text("header") and "surest gain comes first" in page.inner_text(
        "header"
    )
    for finding, card in zip(finished.findings, page.locator("article").all(), strict=True):
        words, text = told(finished, finding), " ".join(card.inner_text().split())
        assert words.counts in text and words.counts in " ".join(summary(finished).split())
        assert card.locator(".gain b").inner_text() == times(finding.added_lift)
        assert card.bounding_box()["y"] < 800 and all(example.users >= 10 for example in finding.choices)
    widths = page.eval_on_selector_all(".rates .own", "bars => bars.map(bar => bar.offsetWidth)")
    rates = [finding.rate for finding in finished.findings]
    assert widths[0] / widths[1] == pytest.approx(rates[0] / rates[1], rel=0.05)


def test_it_tells_the_whole_run_and_names_no_user(finished, show):
    page = show(finished.path / "report.html")
    assert "Recent bestsellers" in page.inner_text("#worth") and "Buying again" in page.inner_text("#known")
    text = page.text_content("main")
    assert page.locator(".list > li").count() == len(finished.patterns)
    assert first(finished, "asked").requests[0].messages[-1].content.strip() in text
    assert finished.seal in text and "u000" not in page.content()
    assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
    assert page.locator("svg").count() == page.locator("svg[role=img][aria-label]").count() > 0


def test_the_replay_command_works_as_printed(finished, show, nxn):
    words = shlex.split(show(finished.path / "report.html").inner_text("#replay"))
    assert words[0] == "nxn" and nxn(*words[1:]).returncode == 0


def test_a_pdf_holds_every_hypothesis_whole_code_and_the_dropped_rows(finished, show):
    pages = PdfReader(io.BytesIO(show(finished.path / "report.html").pdf())).pages
    text = "".join("".join(unicodedata.normalize("NFKC", page.extract_text()).split()) for page in pages)
    dropped = finished.started.provenance.reading.account()
    assert "fail --where" in dropped[1]
    for words in (
        *dropped,
        *(part for pattern in finished.patterns for part in (pattern.name, pattern.code)),
    ):
        assert "".join(words.split()) in text


def test_dark_mode_is_dark(finished, show):
    page = show(finished.path / "report.html", color_scheme="dark")
    ink, paper = (
        page.evaluate(f"getComputedStyle(document.body).{name}") for name in ("color", "backgroundColor")
    )
    assert max(map(int, re.findall(r"\d+", paper))) < 60 < 200 < min(map(int, re.findall(r"\d+", ink)))


def test_reach_counts_only_users_for_whom_a_rule_names_something(show, tmp_path):
    shop = Shop(1000)
    code = 'def apply(x):\n    return items.where(kind={"r0": "k0"}.get(x.user.region))\n'
    run = agent.run(
        shop.months(3, regional=4), shop.items, shop.users, hypotheses={"r": code}, out=tmp_path / "run"
    )
    [finding] = run.findings
    assert finding.coverage == 1 and 0.2 < finding.reach < 0.3
    assert f"({finding.reach:.0%})" in show(run.path / "report.html").inner_text("article")


def test_no_finding_is_a_clear_result(show, tmp_path):
    shop = Shop(300)
    empty = {"empty": "def apply(x):\n    return items.where(kind=x.user.region)\n"}
    run = agent.run(shop.months(3), shop.items, shop.users, hypotheses=RULES | empty, out=tmp_path / "run")
    page = show(run.path / "report.html")
    assert page.inner_text("h1").startswith("No finding") and "Four times as many" in page.inner_text(
        "header"
    )
    reason = page.locator(".list > li", has_text="empty ·").inner_text()
    assert "names nothing for 100%" in reason and "could settle" not in reason


def test_a_run_of_the_first_format_is_shown(show, tmp_path):
    run = agent.load_run(shutil.copytree(ROOT / "tests/log/format1/finished", tmp_path / "run"))
    page = show(agent.write_report(run))
    assert page.locator("article").count() == len(run.findings) > 0 and "would without it" in page.inner_text(
        "article"
    )
    assert "no test of their own" in page.inner_text("header") and "0.1.0" in page.inner_text("#audit")


def test_it_fits_a_phone(finished, show):
    page = show(finished.path / "report.html", width=360)
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("before", ["asked", "screened", "judged", "finished"])
def test_an_unfinished_run_is_called_provisional(cut_short, show, before):
    page = show(agent.write_report(cut_short(before)))
    assert "provisional" in page.inner_text(".notice")
    assert not page.locator("#worth, article").count()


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
    assert show(path).locator(".list > li").count() == 200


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
