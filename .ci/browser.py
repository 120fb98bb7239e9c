"""Checks HTML reports in Chromium: light and dark, on a desktop, on a phone and in print.

Usage: browser.py FOLDER COMPLETE.json PAIR.json RESULTS.json...
COMPLETE must hold every kind of picture, and PAIR a cause with its source.
FOLDER gets the pages, their first screens, and of the experiments a PDF and each leading picture.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Literal

import browser_reader as reader
from browser_results import AWKWARD, sweep_of_ten, with_awkward_names
from playwright.sync_api import Browser, Page, sync_playwright

KINDS = {"ratios", "distribution", "launches", "scaling", "occupancy", "banks", "throughput"}
SCHEMES: list[Literal["light", "dark"]] = ["light", "dark"]
DESKTOP, PHONE = 1200, 390
HEIGHTS = {DESKTOP: 720, PHONE: 800}
SMALLEST_TEXT_PX = 10.5
# WCAG's level AA.
LEAST_CONTRAST = 4.5

SMALLEST_CHART_TEXT = """[...document.querySelectorAll('svg text')].reduce((least, text) =>
    Math.min(least, parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a), 99)"""
CLIPPED_OR_OVERLAPPING = """[...document.querySelectorAll('svg')].flatMap(svg => {
    const frame = svg.getBoundingClientRect();
    const texts = [...svg.querySelectorAll('text')].filter(text => text.textContent.trim());
    const boxes = texts.map(text => text.getBoundingClientRect());
    const meet = (a, b) => a !== b && a.left < b.right && b.left < a.right && Math.abs(a.y - b.y) < a.height * .7;
    const bad = box => box.left < frame.left - 1 || box.right > frame.right + 1 || boxes.some(b => meet(box, b));
    return texts.filter((_, index) => bad(boxes[index])).map(text => text.textContent.trim());
})"""
TEXT_COLOURS = """[...new Set([...document.querySelectorAll('p, a, td, th, .tag, .counts *, svg text')]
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
    """Returns the page, with everything open."""
    html = folder / f"{results.stem}.html"
    subprocess.run(["warpwatch", "report", results, "--html", html], check=True, stdout=subprocess.DEVNULL)
    page = browser.new_page(device_scale_factor=2)
    events: list[str] = []
    page.on("request", lambda request: events.append(request.url.partition("#")[0]))
    page.on("console", lambda message: events.append(message.text))
    page.on("dialog", lambda dialog: events.append(dialog.message))
    for width in (PHONE, DESKTOP):
        page.set_viewport_size({"width": width, "height": HEIGHTS[width]})
        page.goto("about:blank")
        page.goto(html.as_uri())
        assert page.locator("pre:visible").count() == 0, "code should start folded"
        reader.answers_come_first(page)
        for scheme in SCHEMES:
            page.emulate_media(color_scheme=scheme)
            check_colours(page, dark=scheme == "dark")
            page.screenshot(path=folder / f"{results.stem}-{width}-{scheme}.png", scale="css")
        if width == DESKTOP:
            page.emulate_media(media="print")
            check_colours(page, dark=False)
            reader.print_holds_verdicts_and_causes(page)
        page.emulate_media(media="screen", color_scheme="light")
        reader.addresses_open_what_they_name(page)
        reader.causes_lead_to_code(page)
        reader.one_control_opens_everything(page)
        check_layout(page, width)
        if width == PHONE:
            reader.rows_fit_a_phone(page)
    reader.titles_carry_verdicts(page)
    reader.controls_never_win(page)
    reader.text_is_plain(page)
    assert set(events) == {html.as_uri()}, f"the page fetched or ran something: {events}"
    assert page.locator("script, img, link, iframe").count() == 0
    print(f"{results.name}: {page.locator('figure').count()} pictures read well at both widths")
    return page


def check_experiments(page: Page, results: Path, folder: Path) -> None:
    answers = page.locator(".overview a").all_inner_texts()
    assert len(answers) == 4
    for answer in answers:
        assert re.search(r"[×%] faster than .*(of the gap is|no loop)", answer), answer
    assert page.locator("[id='block-size-block-sizes'] tr.leader").count() > 0, "the best size isn't marked"
    assert page.locator("[id='block-size-the-cure'] .tag.control").count() == 2
    reader.conflicts_have_maps(page, json.loads(results.read_bytes()))
    page.goto("about:blank")
    page.goto((folder / f"{results.stem}.html").as_uri())
    page.pdf(path=folder / f"{results.stem}.pdf", format="A4")
    page.add_style_tag(content="nav { position: static }")
    for index, picture in enumerate(page.locator(".part > .gallery figure").all()):
        picture.screenshot(path=folder / f"{results.stem}-{index}-{picture.get_attribute('data-kind')}.png")


def check_sweep(page: Page) -> None:
    assert re.search(r"Best of 40: .*_7 with .* = 128 .* Tied with it: .*_3 ", page.inner_text(".answer p"))
    ranks = page.locator("[id$='.times'] tr.leader td[data-name=rank]").all_inner_texts()
    assert sorted(ranks) == ["best", "tied"], ranks
    keys = page.locator("[id$='.pictures'] figure[data-kind=occupancy] .legend i")
    assert keys.and_(page.locator(".ring")).count() == 1, "the chart doesn't mark the best"
    colours = keys.and_(page.locator(".line")).evaluate_all("all => all.map(i => getComputedStyle(i).color)")
    assert len(set(colours)) == 10, colours


def main() -> None:
    folder, complete, pair, *others = (Path(argument).resolve() for argument in sys.argv[1:])
    folder.mkdir(parents=True, exist_ok=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which(os.getenv("CHROMIUM", "chromium")))
        page = check_page(browser, complete, folder)
        kinds = set(page.locator("figure").evaluate_all("all => all.map(figure => figure.dataset.kind)"))
        assert kinds >= KINDS, f"pictures are missing: {KINDS - kinds}"
        assert page.locator("pre:visible").count() > 0, "there is no code to unfold"

        page = check_page(browser, pair, folder)
        assert page.locator(".guilty .jumps").first.inner_text().split() == ["PTX", "SASS"]
        assert page.locator(".limits .meters").count() == 2
        link = page.locator(".gap a").first
        assert link.inner_text().partition(": ")[2] in reader.follow(page, link).inner_text()

        page = check_page(browser, with_awkward_names(complete, folder), folder)
        assert AWKWARD.replace("\u202e", "\\u{202e}") in page.inner_text("main")
        assert any("</svg>" in label for label in page.locator("svg text").all_text_contents())

        check_sweep(check_page(browser, sweep_of_ten(pair, folder), folder))
        for results in others:
            page = check_page(browser, results, folder)
            if len(json.loads(results.read_bytes()).get("answers", [])) == 4:
                check_experiments(page, results, folder)


if __name__ == "__main__":
    main()
