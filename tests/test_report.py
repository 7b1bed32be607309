"""The report, in headless Chromium where one is on the PATH."""

import json
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from sklearn.metrics import roc_auc_score

import seqembed as se
from seqembed.reporting import findings, sections

SCRIPT, LINK = "<script>alert(1)</script>", '<a href="x">&amp;</a>'


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Open a page. The test fails on any console message, error, dialog or request."""
    page, trouble, path = browser.new_page(), [], tmp_path / "report.html"
    for event in ("console", "pageerror", "dialog"):
        page.on(event, trouble.append)
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request))

    def show(html):
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert trouble == []


def data_of(report):
    return json.loads(re.search(r'id="data">(.*?)</script>', report.html, re.DOTALL)[1])


@pytest.fixture(scope="module")
def hostile(tables):
    events = tables[0].replace({"item": {"login": SCRIPT, "pay": "支付", "logout": LINK}}).drop(columns="price")
    attributes = tables[1].rename(columns={"office": "<b>城市"}).replace({"<b>城市": {r".+": "上海"}}, regex=True)
    events["id"], attributes["id"] = events["id"] + "</script>", attributes["id"] + "</script>"
    corpus = se.Corpus.from_events(events, attributes=attributes)
    return se.report(corpus, se.OutlierDetector(se.NAS(16, epochs=6)).fit(corpus), title=SCRIPT)


def test_hover_colours_and_text(show, hostile):
    page = show(hostile.html)
    expect(page.locator("h1")).to_have_text(SCRIPT)
    dots = page.locator("#map .point")
    expect(dots).to_have_count(300)
    dots.last.scroll_into_view_if_needed()
    box = dots.last.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(page.locator("#hovered .events span").first).to_have_text(SCRIPT)
    expect(page.locator("#hovered")).to_contain_text("<b>城市上海")

    def colours(name):
        page.select_option("#colouring", label=name)
        return len(set(dots.evaluate_all("dots => dots.map(dot => dot.style.fill)")))

    assert [colours("Segment"), colours("browser"), colours("<b>城市")] == [3, 4, 1]
    expect(page.locator("#legend")).to_have_text("上海")
    assert min(colours("Outlier score"), colours("age"), colours("joined")) > 20

    expect(page.locator("#segments")).to_contain_text("支付")
    expect(page.locator("#items .textpoint text").filter(has_text=SCRIPT)).to_have_count(1)
    page.locator("#outliers button").first.click()
    expect(page.locator("#hovered h3")).to_have_text(page.locator("#outliers button").first.text_content())
    assert page.locator("script").count() == 3
    assert page.locator("a").count() == 0


def test_it_shows_inside_a_notebooks_page(show, hostile):
    page = show(f'<meta charset="utf-8">{hostile._repr_html_()}')
    expect(page.frame_locator("iframe").locator("#map .point")).to_have_count(300)


def test_a_classifier_adds_its_curves(show, classifier, detector, corpus, roles):
    y = np.where(np.arange(len(corpus)) % 5, roles, "agent")
    report = se.report(corpus, classifier, y, detector=detector)
    expect(show(report.html).locator("#quality .gtitle")).to_have_text(["ROC", "Precision and recall", "Calibration"])
    auc = roc_auc_score(y == "agent", classifier.predict_proba(corpus)[:, 1])
    assert data_of(report)["quality"][0]["lines"][0]["name"] == f"class agent: AUC {auc:.3f}"
    assert data_of(report)["map"]["colourings"][2]["name"] == "Prediction"
    assert "300 sequences that were held out" in se.report(corpus, classifier, detector=detector).html


def test_it_says_what_it_sampled_and_keeps_the_top_outlier(nas, corpus, monkeypatch):
    monkeypatch.setattr(findings, "_DETECTOR_STEPS", 1000)
    monkeypatch.setattr(findings, "_SCORING", 600_000)
    monkeypatch.setattr(sections, "POINTS", 50)
    report = se.report(corpus, nas)
    for note in ("a sample of 50 sequences", "learnt from a random sample", "of the 300 sequences"):
        assert note in report.html
    drawn = data_of(report)["map"]
    assert len(drawn["x"]) == 50
    assert drawn["colourings"][1]["numbers"][0] == max(drawn["colourings"][1]["numbers"])


@pytest.mark.parametrize("name", ["graph_detector", "segmenter", "regressor", "structured"])
def test_any_model_and_a_tiny_corpus(name, request, corpus):
    report = se.report(corpus[:3], request.getfixturevalue(name))
    assert data_of(report)["map"]["ids"] != []
    assert ("No outliers are shown" in report.html) == (name != "graph_detector")
