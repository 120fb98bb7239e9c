"""Checks HTML reports in Chromium: light and dark, on a desktop, on a phone and in print.

Usage: browser.py FOLDER RESULTS.json...
The first results must hold every kind of picture. FOLDER gets the pages, and a PNG of each leading picture.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Literal

from playwright.sync_api import Browser, Page, sync_playwright

KINDS = {"ratios", "distribution", "launches", "scaling", "occupancy", "banks", "throughput"}
AWKWARD = "</svg><script>alert(1)</script><img src=x> \"'" + "long_name_" * 12
SCHEMES: list[Literal["light", "dark"]] = ["light", "dark"]
DESKTOP, PHONE = 1200, 390
SMALLEST_TEXT_PX = 10.5
# WCAG's level AA.
LEAST_CONTRAST = 4.5

UNFOLD = "document.querySelectorAll('details').forEach(fold => fold.open = true)"
SMALLEST_CHART_TEXT = """[...document.querySelectorAll('svg text')].reduce((least, text) =>
    Math.min(least, parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a), 99)"""
CLIPPED_OR_OVERLAPPING = """[...document.querySelectorAll('svg')].flatMap(svg => {
    const frame = svg.getBoundingClientRect();
    const texts = [...svg.querySelectorAll('text')].filter(text => text.textContent.trim());
    const boxes = texts.map(text => text.getBoundingClientRect());
    const meet = (a, b) => a !== b && a.left < b.right && b.left < a.right && Math.abs(a.y - b.y) < a.height * .7;
    const bad = box => box.left < frame.left - 8 || box.right > frame.right + 8 || boxes.some(b => meet(box, b));
    return texts.filter((_, index) => bad(boxes[index])).map(text => text.textContent.trim());
})"""
TEXT_COLOURS = """[...new Set([...document.querySelectorAll('p, td, th, figcaption, .tag, svg text')]
    .map(each => getComputedStyle(each)[each instanceof SVGElement ? 'fill' : 'color']))]"""


def luminance(colour: str) -> float:
    """Of a colour such as `rgb(1, 2, 3)`."""
    channels = [int(part) / 255 for part in colour.removeprefix("rgb(").removesuffix(")").split(",")]
    red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def check_colours(page: Page, dark: bool) -> None:
    background = luminance(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert (background < 0.5) == dark, "the page ignores the colour scheme"
    for colour in page.evaluate(TEXT_COLOURS):
        low, high = sorted([background, luminance(colour)])
        assert (high + 0.05) / (low + 0.05) >= LEAST_CONTRAST, f"text in {colour} is too faint"


def check_layout(page: Page, width: int) -> None:
    assert page.evaluate("document.documentElement.scrollWidth") <= width, "the page scrolls sideways"
    smallest = page.evaluate(SMALLEST_CHART_TEXT)
    assert smallest >= SMALLEST_TEXT_PX, f"a chart's text is {smallest:.1f} px high"
    unreadable = page.evaluate(CLIPPED_OR_OVERLAPPING)
    assert not unreadable, f"labels are clipped, or overlap: {unreadable[:10]}"


def check_page(browser: Browser, results: Path, folder: Path) -> Page:
    """Returns the page, with everything unfolded."""
    html = folder / f"{results.stem}.html"
    subprocess.run(["warpwatch", "report", results, "--html", html], check=True, stdout=subprocess.DEVNULL)
    page = browser.new_page(device_scale_factor=2)
    events: list[str] = []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("dialog", lambda dialog: events.append(dialog.message))
    for width in (PHONE, DESKTOP):
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(html.as_uri())
        assert page.locator("pre:visible").count() == 0, "code should start folded"
        for scheme in SCHEMES:
            page.emulate_media(color_scheme=scheme)
            check_colours(page, dark=scheme == "dark")
            page.screenshot(path=folder / f"{results.stem}-{width}-{scheme}.png", full_page=True, scale="css")
        page.emulate_media(media="print")
        check_colours(page, dark=False)
        if width == DESKTOP:
            page.pdf(path=folder / f"{results.stem}.pdf", format="A4")
        page.emulate_media(media="screen", color_scheme="light")
        for index, picture in enumerate(page.locator("figure:visible").all() if width == DESKTOP else []):
            picture.screenshot(
                path=folder / f"{results.stem}-{index}-{picture.get_attribute('data-kind')}.png"
            )
        page.evaluate(UNFOLD)
        check_layout(page, width)
    assert set(events) == {html.as_uri()}, f"the page fetched or ran something: {events}"
    assert page.locator("script, img, link, iframe").count() == 0
    print(f"{results.name}: {page.locator('figure').count()} pictures read well at both widths")
    return page


def with_awkward_names(results: Path, folder: Path) -> Path:
    """A few of the comparisons as a user's own, with every kernel renamed."""
    saved = json.loads(results.read_bytes())
    saved["answers"], saved["comparisons"] = [], saved["comparisons"][:3]
    for comparison in saved["comparisons"]:
        comparison["name"], comparison["experiment"] = AWKWARD + comparison["name"], None
        for item in comparison["kernels"] + comparison["pairs"] + comparison["findings"]:
            for key in item.keys() & {"name", "baseline", "candidate", "kernel"}:
                item[key] = item[key] and AWKWARD + item[key]
    path = folder / "awkward.json"
    path.write_text(json.dumps(saved), encoding="utf-8")
    return path


def main() -> None:
    folder, complete, *others = (Path(argument).resolve() for argument in sys.argv[1:])
    folder.mkdir(parents=True, exist_ok=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which(os.getenv("CHROMIUM", "chromium")))
        page = check_page(browser, complete, folder)
        kinds = set(page.locator("figure").evaluate_all("all => all.map(figure => figure.dataset.kind)"))
        assert kinds >= KINDS, f"pictures are missing: {KINDS - kinds}"
        assert page.locator("pre:visible").count() > 0, "there is no code to unfold"

        page = check_page(browser, with_awkward_names(complete, folder), folder)
        assert AWKWARD in page.inner_text("main")
        assert any("</svg>" in label for label in page.locator("svg text").all_text_contents())
        for results in others:
            check_page(browser, results, folder)


if __name__ == "__main__":
    main()
