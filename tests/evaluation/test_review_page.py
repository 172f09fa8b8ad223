import shutil

import numpy as np
import pytest

from radscribe.core import artifacts, schemas
from radscribe.evaluation.review import cases
from radscribe.evaluation.review.page import render


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("no chromium is on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def page(browser, finished, labeler, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "index.html"
    path.write_text(render(finished, 0.75, labeler), encoding="utf-8")
    page = browser.new_page(offline=True)
    page.requests, page.complaints = [], []
    page.on("request", lambda request: page.requests.append(request.url))
    page.on("console", lambda message: page.complaints.append(message.text))
    page.goto(path.as_uri())
    return page


def test_the_page_loads_whole_from_one_file(page):
    assert [url for url in page.requests if not url.startswith("data:")] == [page.url]
    assert page.complaints == []
    widths = page.locator("img").evaluate_all("all => all.map(img => img.naturalWidth)")
    assert len(widths) > 16 and all(widths)


def test_the_verdict_comes_first_and_every_section_is_marked_synthetic(page):
    assert "The drafts follow their studies" in page.locator("main p").first.inner_text()
    headings = page.locator("h2").all_inner_texts()
    assert len(headings) == 9 and all(text.endswith("synthetic") for text in headings)
    assert page.locator("#borrowed").count() == 0


def test_markup_in_reports_and_reasons_stays_text(page):
    assert page.locator("script, [onerror]").count() == 0
    for place in ("#cases-missed .reference", "#rejects"):
        assert '<script>document.title = "ran"</script>' in page.locator(place).inner_text()


def test_findings_are_marked_right_missed_invented_or_on_the_wrong_side(page):
    for outcome, study, report in [
        ("missed", "test-03", "reference"),
        ("invented", "test-04", "draft"),
        ("side", "test-06", "draft"),
    ]:
        group = page.locator(f"#cases-{outcome}")
        assert "1 of 60 studies" in group.inner_text() and study in group.inner_text()
        assert "effusion" in group.locator(f".{report} mark.{outcome}").inner_text()
    assert page.locator("#cases-right mark:not(.right), #cases-normal mark").count() == 0
    assert "too few to judge" in page.locator("#findings tr", has_text="Fracture").inner_text()


def test_the_tau_line_parts_dropped_from_kept(page):
    histograms = page.locator(".histogram").all()
    assert len(histograms) == 2
    for histogram, kept in zip(histograms, (44, 40), strict=True):
        line = float(histogram.locator("line.tau").get_attribute("x1"))
        for kind, pairs in (("kept", kept), ("dropped", 80 - kept)):
            bars = histogram.locator(f"rect.{kind}").evaluate_all(
                "all => all.map(bar => [bar.x.baseVal.value, parseInt(bar.textContent)])"
            )
            assert {x > line for x, _ in bars} == {kind == "kept"}
            assert sum(count for _, count in bars) == pairs
    fractures = page.locator(".kept-share tr", has_text="Fracture").first
    assert fractures.inner_text().split()[:3] == ["Fracture", "19", "21.1%"]


def test_attention_lies_over_its_image_and_can_be_hidden(page):
    image, overlay = page.locator(".case").first.locator("img").all()
    assert overlay.bounding_box() == image.bounding_box()
    page.get_by_label("Show attention").uncheck()
    assert overlay.is_hidden() and image.is_visible()


@pytest.mark.parametrize("width", [375, 1280])
def test_the_page_fits_the_window(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_real_teacher_only_run_says_what_it_holds_and_borrowed(make_run, labeler):
    run = make_run(
        best=lambda n: "The lungs are clear.",
        best_round=0,
        open_rounds=(),
        dataset="ward",
        synthetic=False,
        borrowed=["encoder from <mimic>"],
    )
    html = render(run, 0.75, labeler)
    assert "This file holds patient images" in html and "synthetic" not in html
    assert "encoder from &lt;mimic&gt;" in html
    assert 'class="verdict bad"' in html and "No round scored any pseudo-report" in html


def test_a_tau_that_kept_nothing_is_still_on_the_axis(workspace, labeler):
    for number in (1, 2):
        schemas.write(workspace / artifacts.Round(number).selected, [], schemas.SELECTED)
    html = render(workspace, 2.0, labeler)
    assert "0 of 80 pairs kept" in html
    assert 46 < float(html.split('<line class="tau" x1="')[1].split('"')[0]) <= 506


def test_the_page_stays_small_with_large_images_long_reports_and_many_rows(workspace, labeler):
    noise = np.random.default_rng(0).integers(0, 256, (136, 384, 384), np.uint8)
    np.save(workspace / artifacts.IMAGES, noise)
    for number in (1, 2):
        path = workspace / artifacts.Round(number).scored
        pairs = [pair | {"report": "<" * 200_000} for pair in schemas.read(path)]
        schemas.write(path, pairs, schemas.SCORED)
    rejects = ({"source": "s", "item": "i" * 500, "reason": f"{n} " * 200} for n in range(20_000))
    schemas.write(workspace / artifacts.REJECTS, rejects, schemas.REJECTS)
    html = render(workspace, 0.75, labeler)
    assert "19,970 more have other reasons" in html
    assert len(html.encode()) < 4_000_000


def test_marking_a_report_changes_none_of_its_text_up_to_the_cut(labeler):
    report = "İİ. No edema. Left pleural effusion with <b>cardiomegaly</b>. " * 100
    labels = labeler.label(report)
    pieces = cases.pieces(report, labels, cases.marks(labels, labels))
    assert "".join(piece.text for piece in pieces) == report[: cases.MAX_CHARACTERS] + " [cut]"
    assert {piece.finding for piece in pieces if piece.mark} == {"Pleural Effusion", "Cardiomegaly"}
