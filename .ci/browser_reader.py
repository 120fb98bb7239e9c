"""What a reader comes to a page for. Each check holds for any results."""

import re
from typing import Any

from playwright.sync_api import Locator, Page, expect

# Clear of the navigation, and begun within the screen.
IN_SIGHT = """each => {
    const top = each.getBoundingClientRect().top;
    return each.checkVisibility() && top >= document.querySelector('nav').offsetHeight && top < innerHeight;
}"""
HIDDEN = "all => all.filter(each => !each.checkVisibility()).map(each => each.textContent)"
BROKEN_ADDRESSES = """() => {
    const ids = [...document.querySelectorAll('[id]')].map(each => each.id);
    const known = new Set(['', ...ids]);
    const links = [...document.links].map(link => link.getAttribute('href').slice(1));
    return [...links.filter(id => !known.has(id)), ...ids.filter(id => !known.delete(id))];
}"""
UNTITLED_VERDICTS = r"""[...document.querySelectorAll('summary:has(.permalink) + .inside')].flatMap(inside => {
    const rows = [...inside.querySelectorAll(':scope > .verdicts > li')];
    const claims = rows.filter(row => row.firstChild.textContent != 'best');
    const title = inside.previousElementSibling.textContent;
    const gist = claim => claim.querySelector('.claim').textContent.match(/ is ([\d.]+[×%] \w+) than/)?.[1];
    const carried = claims.filter(claim => title.includes(gist(claim) ?? claim.firstChild.textContent));
    return carried.length < Math.min(claims.length, 6) ? [title] : [];
})"""
CUT_OFF = """[...document.querySelectorAll('td, .tag, .lines li > *')].filter(each => {
    const box = each.getBoundingClientRect();
    return box.right > innerWidth || each.scrollWidth > each.clientWidth + 1;
}).map(each => each.textContent)"""
PROSE = """() => {
    const copy = document.body.cloneNode(true);
    copy.querySelectorAll('pre, .lines').forEach(code => code.remove());
    return copy.textContent.trim();
}"""


def follow(page: Page, link: Locator) -> Locator:
    link.click()
    target = page.locator(":target")
    expect(target).to_be_visible()
    assert target.evaluate(IN_SIGHT), f"{page.url} leads out of sight"
    return target


def answers_come_first(page: Page) -> None:
    """Names of 150 characters leave room for no more than the start of an answer."""
    cards = page.locator(".overview a").all()[:4]
    if len(page.inner_text("h1")) > 100 or any(len(card.inner_text()) > 400 for card in cards):
        return
    leading = [page.locator(".answer p, .claim").first, *page.locator(".gap a").all()[:1]]
    for answer in cards or leading:
        expect(answer).to_be_in_viewport(ratio=0.99)


def titles_carry_verdicts(page: Page) -> None:
    missing = page.evaluate(UNTITLED_VERDICTS)
    assert not missing, f"these titles lack verdicts: {missing[:3]}"


def addresses_open_what_they_name(page: Page) -> None:
    broken = page.evaluate(BROKEN_ADDRESSES)
    assert not broken, f"addresses are missing or repeated: {broken[:5]}"
    for fold in page.locator(".prints > .inside[id]").all()[-1:]:
        expect(fold).to_be_hidden()
        page.goto(f"{page.url.partition('#')[0]}#{fold.get_attribute('id')}")
        expect(fold).to_be_in_viewport()
        expect(fold.locator("xpath=../summary")).to_be_in_viewport()
    follow(page, page.locator("nav .tabs a").last)
    expect(page.locator("nav")).to_be_in_viewport(ratio=1)


def causes_lead_to_code(page: Page) -> None:
    """From the first verdict's main cause to its line, and on to that line's PTX and SASS."""
    for link in page.locator(".gap a:visible").all()[:1]:
        cause = follow(page, link)
        assert link.inner_text().partition(":")[0] in cause.inner_text(), "the link leads to another share"
        place = re.search(r" at \S+:(\d+)", cause.inner_text())
        line = follow(page, cause.locator(".jump"))
        if not place:
            return
        assert line.locator(".number").inner_text() == place[1] and "guilty" in str(
            line.get_attribute("class")
        )
        assert line.locator(".counts span").count() > 0, "the guilty line has no counts"
        jumps = page.locator(f"[id='{line.get_attribute('id')}'] .jumps a").all()
        assert jumps, "the guilty line leads to no code"
        for jump in jumps:
            assert place[1] in follow(page, jump).inner_text().splitlines()[0]


def one_control_opens_everything(page: Page) -> None:
    page.get_by_label("Open all").check()
    closed = page.locator(".inside").evaluate_all(HIDDEN)
    assert not closed, f"{len(closed)} folds stayed closed"


def print_holds_verdicts_and_causes(page: Page) -> None:
    unprinted = page.locator(".claim, .causes li, .reasons li").evaluate_all(HIDDEN)
    assert not unprinted, f"print leaves out {unprinted[:3]}"
    assert page.locator("pre:visible").count() == 0, "code is printed unasked"


def rows_fit_a_phone(page: Page) -> None:
    cut = page.evaluate(CUT_OFF)
    assert not cut, f"these are cut off: {cut[:5]}"


def controls_never_win(page: Page) -> None:
    for verdict in page.locator(".verdicts > li:has(> .control)").all_inner_texts():
        assert "part of the work" in verdict and "faster than" not in verdict, verdict
    assert page.locator("tr.leader", has_text="(control)").count() == 0


def conflicts_have_maps(page: Page, results: Any) -> None:
    titles = set(page.locator("figure[data-kind=banks] h3").all_text_contents())
    conflicts = {
        f"{access['ways']}-way bank conflict in {kernel['name']}"
        for comparison in results["comparisons"]
        for kernel in comparison["kernels"]
        for access in (kernel.get("code") or {}).get("shared_accesses", [])
        if (access["ways"] or 1) > 1
    }
    assert conflicts and conflicts <= titles, f"no map of {conflicts - titles}"


def text_is_plain(page: Page) -> None:
    stray = re.search("[`\x00-\x1f\u202a-\u202e\u2066-\u2069]", page.evaluate(PROSE))
    assert not stray, f"the page shows a raw {stray and stray[0]!r}"
