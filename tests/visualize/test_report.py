"""The report, in a real browser."""

import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from wsgg.data.predicted import Result
from wsgg.data.scene_graphs import BoxedTriples
from wsgg.visualize.report import Report

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not BROWSER, reason="needs Chromium")
MARKUP = "</script><img src=x onerror=alert(1)>"
BOXES = {"man": [0, 0, 0.5, 0.4], "hat": [0.6, 0, 0.9, 0.3], "dog": [0.2, 0.5, 1, 1]}


def triples(*rows):
    words = [row[:3] for row in rows]
    subjects, objects = (
        np.array([BOXES.get(w[end], BOXES["man"]) for w in words]) for end in (0, 2)
    )
    return BoxedTriples(words, subjects, objects, np.log([row[3] for row in rows]))


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    report, photo = Report(MARKUP), Image.new("RGB", (300, 200), "grey")
    first = triples(("man", "wearing", "hat", 0.9), ("man", "near", "dog", 0.3))
    truth = triples(("man", "near", "dog", 1), ("dog", MARKUP, "hat", 1))._replace(log_prob=None)
    report.add(Result({"id": MARKUP * 4}, first, photo, truth, [MARKUP]))
    for number in range(59):
        report.add(Result({"id": number}, triples(("woman", "near", "dog", 0.6)), photo))
    report.write(path := tmp_path_factory.mktemp("report") / "index.html")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER), path.as_uri()


@pytest.fixture
def page(browser):
    page, faults = browser[0].new_page(), []
    for event in "pageerror", "dialog":
        page.on(event, lambda fault: faults.append(fault))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
    page.goto(browser[1])
    yield page
    page.close()
    assert not faults


def test_a_triple_lights_its_boxes_and_a_box_its_triples(page):
    card = page.locator("article").first
    card.locator(".triple").nth(1).hover()
    expect(page.locator(".box.lit")).to_have_text(["man", "dog"])
    photo, dog = card.locator(".photo").bounding_box(), page.locator(".box.lit").last.bounding_box()
    assert (dog["x"] - photo["x"]) / photo["width"] == pytest.approx(0.5, abs=0.01)
    card.get_by_label("hat").first.hover()
    expect(page.locator(".triple.lit")).to_have_text(["man wearing hat0.90"])


def test_the_slider_the_filters_and_the_counts(page):
    status = page.get_by_role("status")
    expect(page.locator("#common button").first).to_have_text("woman near dog 59")
    page.get_by_label("Subject").fill("man")
    expect(status).to_have_text("1 of 60 photos")
    page.get_by_role("button", name="Clear").click()
    expect(status).to_have_text("60 of 60 photos")
    page.get_by_role("slider").fill("0.7")
    expect(page.locator("#common button")).to_have_text(["man wearing hat 1"])
    page.get_by_role("slider").fill("0")
    page.locator("#common button").first.click()
    expect(status).to_have_text("59 of 60 photos")
    assert page.locator("article").count() < 59
    page.locator("#more").scroll_into_view_if_needed()
    expect(page.locator("article").nth(30)).to_be_attached()


def test_it_works_by_keyboard_on_a_phone_and_words_stay_text(page):
    page.set_viewport_size({"width": 360, "height": 700})
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.locator(".triple:focus").count():
            break
    expect(page.locator(".box.lit")).to_have_text(["man", "hat"])
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    card = page.locator("article").first
    expect(card.locator("q")).to_have_text(MARKUP)
    expect(card.locator("details small")).to_have_text(["hit at 2", "missed"])
