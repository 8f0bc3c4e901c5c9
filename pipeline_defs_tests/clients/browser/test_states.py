"""What a visitor can see of a page, in real Chromium. Cases share a test to render side by side."""

import asyncio
from uuid import uuid4

import pytest

from pipeline_defs.clients.browser.client import Timeouts
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.pricing.prices import prices_of
from pipeline_defs.extraction.pricing.switches import clicked_term
from testkit.stand_ins.scripted_plans import BUTTONS, plans_page

pytestmark = pytest.mark.asyncio(loop_scope="module")
BOTH_SIDES = "10 monthly, 30 monthly, 8 annually, 24 annually"
ANNUAL_FIRST = "8 annually, 24 annually, 10 monthly, 30 monthly"


@pytest.fixture
def render(site, browser):
    async def render(html):
        response = await browser._web.get(site.page(f"/{uuid4()}", html))
        return await browser.render(response, lambda _: True, clicks_controls=True)

    return render


@pytest.fixture
def read_all(render):
    async def read_all(pages):
        rendered = await asyncio.gather(*map(render, pages.values()))
        return {name: shown(it) for name, it in zip(pages, rendered, strict=True)}

    return read_all


def shown(rendered):
    """Each amount that counts as shown, with the side of the switch that it was seen on."""
    prices = prices_of(parse_page(rendered.html)).candidates
    return ", ".join(
        f"{each.amount} {'struck' if each.is_struck else clicked_term(each.box) or ''}".strip()
        for each in prices
        if each.is_money and not each.box.hidden
    )


async def test_every_kind_of_switch_gives_both_sides(read_all):
    controls = {
        "buttons": BUTTONS,
        "radios": """<form><label><input type=radio name=t checked onchange="show('monthly')">
            Monatlich</label><label><input type=radio name=t onchange="show('annually')">
            Jährlich</label></form>""",
        "checkbox in a label": "<label><i>Monthly</i><input type=checkbox onchange=flip()>"
        "<i>Annual</i></label>",
        "lone switch": "<button role=switch onclick=flip()></button><span>Billed annually</span>",
        "bare knob": "<p>Save with yearly billing</p><div><span>Month</span>"
        "<div class=toggle onclick=flip()></div><span>Year</span></div>",
        "select": """<select onchange="show(this.value)"><option value=monthly>Pay monthly
            <option value=annually>Pay yearly</select>""",
    }
    pages = {name: plans_page(control) for name, control in controls.items()}
    assert await read_all(pages) == dict.fromkeys(controls, BOTH_SIDES)


async def test_each_side_gets_its_own_term_whichever_the_page_opens_on(read_all):
    knob = "<span>Yearly</span><input type=checkbox onchange=flip()><span>Monthly</span>"
    quarterly = f"{BUTTONS}<button>Quarterly</button>"
    assert await read_all(
        {
            "buttons": plans_page(opening=(8, 24)),
            "knob": plans_page(knob, opening=(8, 24)),
            "third term": plans_page(quarterly, opening=(9, 27)),
        }
    ) == {"buttons": ANNUAL_FIRST, "knob": ANNUAL_FIRST, "third term": f"9, 27, {ANNUAL_FIRST}"}


async def test_prices_are_read_however_they_arrive(site, read_all):
    site.page("/rates", '{"monthly": [10, 30], "annually": [8, 24]}')
    scripts = {
        "counted up": """show = key => amounts().forEach((it, n) => {
            let steps = 12;
            const timer = setInterval(() => {
                it.textContent = rates[key][n] + --steps;
                if (!steps) clearInterval(timer)}, 60)})""",
        "fetched": """const write = show; rates = null;
            show = async key => {rates = await (await fetch('/rates')).json(); write(key)}""",
        "built anew": """const write = show; show = key => {
            write(key); const deck = document.querySelector('.plans'); deck.outerHTML += ''}""",
        "two panels": """const one = document.querySelector('.plans'), two = one.cloneNode(true);
            show('annually'); one.after(two); one.hidden = true;
            show = key => {one.hidden = key == 'monthly'; two.hidden = !one.hidden}""",
        "shadow tree": """amounts().forEach(it =>
                it.attachShadow({mode: 'open'}).append(it.textContent));
            show = key => amounts().forEach((it, n) =>
                it.shadowRoot.textContent = rates[key][n])""",
    }
    pages = {name: plans_page(script=script) for name, script in scripts.items()}
    assert await read_all(pages) == dict.fromkeys(scripts, BOTH_SIDES)


async def test_a_tab_is_copied_under_its_label_on_both_terms(render):
    tabs = """<div role=tablist><a role=tab href=#a onclick="draw(0)">Cloud</a>
        <a role=tab href=#b onclick="draw(100)">On premises</a>
        <a role=tab href=#c onclick="draw(7)">USD</a></div>"""
    script = """let term = 'monthly', extra = 0;
        const draw = more => {extra = more;
            amounts().forEach((it, n) => it.textContent = rates[term][n] + extra)};
        show = key => {term = key; draw(extra)}"""
    rendered = await render(plans_page(f"{tabs}<div>{BUTTONS}</div>", script=script))
    assert shown(rendered) == f"{BOTH_SIDES}, 110 monthly, 130 monthly, 108 annually, 124 annually"
    lines = parse_page(rendered.html).text.splitlines()
    assert lines[lines.index("€110/month") - 2 :][:2] == ["On premises", "Starter"]
    assert lines.count("Every plan can be cancelled at any time.") == 1


async def test_a_press_never_submits_buys_or_leaves(site, read_all):
    meddling = """const write = show; show = key => {write(key);
        fetch('/sent', {method: 'POST'}); navigator.sendBeacon('/sent');
        document.forms[0].submit(); location = '/sent'}"""
    pressed = "onclick=\"fetch('/sent')\""
    controls = {
        "form": f"<form action=/sent><button {pressed}>Monthly</button>"
        f"<button {pressed}>Yearly</button></form>",
        "links": f"<a href=/sent {pressed}>Monthly</a><a href=/sent?y {pressed}>Yearly</a>",
        "purchase": f"<button {pressed}>Buy monthly</button><button {pressed}>Buy yearly</button>",
    }
    pages = {name: plans_page(control) for name, control in controls.items()}
    pages["meddling"] = plans_page(script=meddling, top="<form action=/sent></form>")
    assert await read_all(pages) == dict.fromkeys(controls, "10, 30") | {"meddling": BOTH_SIDES}
    assert [path for path in site.paths if path.startswith("/sent")] == []


async def test_a_new_period_beside_the_old_amounts_is_no_second_side(render):
    script = """show = key => amounts().forEach(it =>
        it.nextSibling.data = key == 'monthly' ? '/month' : '/year')"""
    assert shown(await render(plans_page(script=script))) == "10, 30"


async def test_what_was_seen_is_kept_when_time_runs_out(browser, render, monkeypatch):
    monkeypatch.setattr(browser, "_timeouts", Timeouts(states_secs=0.1))
    rendered = await render(plans_page())
    assert (shown(rendered), rendered.is_partial) == ("10, 30", True)


async def test_style_sheets_decide_what_is_shown(render):
    rendered = await render("""<!doctype html><meta charset=utf-8><style>
        .a {display: none} .b {visibility: hidden} .c {opacity: 0} .d {height: 0; overflow: hidden}
        .e {text-decoration: line-through} .hidden {display: none} main .hidden {display: block}
        .f::before {content: "€"} .card {height: 300px} .stack {display: grid}
        .stack > * {grid-area: 1 / 1}</style>
        <p class=a>€1<p class=b>€2<p class=c>€3<p class=d>€4<p class=hidden>€5</p>
        <div class=stack><div class="card c">€6</div><div class=card>€11</div></div>
        <p class=e>€12<main><p class=hidden>€13</main><p class=f>14</p>
        <div><button aria-expanded=false>Is there a fee?</button><div class=d>Yes, €15.</div></div>
        <div class=card></div><div class="card c">€16</div><p class=c data-aos=fade-up>€17""")
    assert shown(rendered) == "11, 12 struck, 13, 14, 15, 16, 17"


async def test_classes_still_hide_where_the_style_sheet_is_missing(render):
    page = "<meta charset=utf-8><link rel=stylesheet href=/lost.css><p class=hidden>€1<p>€2"
    assert shown(await render(page)) == "2"
