import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
import sqlalchemy as sa

from pipeline_defs.clients.gemini.client import GeminiClient
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.intake import linkedin_links
from pipeline_defs.db.tables.reporting import NewsKind, company_briefs
from pipeline_defs.db.tables.tracking import offers, price_changes
from pipeline_defs.reporting.briefs import stage
from pipeline_defs.reporting.briefs.facts import CompanyFacts, Fact, NewsEvent
from pipeline_defs.reporting.briefs.stage import current_brief, enqueue_due, write_briefs
from pipeline_defs.reporting.briefs.writing import Draft, UnfaithfulDraftError, from_draft
from testkit.processes import eventually
from testkit.stand_ins.gemini import GeminiStandIn, per_day_quota, unavailable


@pytest.fixture
def write(worker, db, settings):
    return lambda settings=settings, **options: write_briefs(
        worker, GeminiClient(settings, db), **options
    )


@pytest.fixture
def gemini():
    with GeminiStandIn() as stand_in:
        yield stand_in


def briefs(rows):
    return rows.all(sa.select(company_briefs).order_by(company_briefs.c.id))


def says(text, *facts):
    return {"sentences": [{"text": text, "facts": list(facts)}]}


def test_the_template_dates_and_cites_each_kind_of_news(rows, clock, write):
    site = rows.site()
    company = rows.company(site)
    rows.page(site, "https://acme.test/pricing")
    rows.page(site, "https://acme.test/always-there")
    item = rows.item(site, url="https://acme.test/pricing")
    team = rows.offer(item, "Team", period="month", billed="annually", per_seat=True)
    rows.link(company, title="Too old")
    clock.advance(timedelta(days=31))
    rows.link(company, title="Engineer [9]", month="2026-09")
    rows.link(company, classification="post", month="2025-03")
    rows.link(company, classification="unknown")
    rows.page(site, "https://acme.test/teapot")
    rows.item(site, url="https://acme.test/teapot", title="Teapot")
    rows.item(site, url="https://acme.test/always-there")
    rows.change(team, "10", "12.5", "price_up")

    assert write() == {"template": 1}

    (brief,) = briefs(rows)
    assert brief.text == (
        "Hiring: “Engineer (9)” was listed on 17 Sep 2026 [1]. "
        "Posts: a post was listed on 17 Sep 2026 (filed under Mar 2025) [2]. "
        "Launches: “Teapot” appeared on 17 Sep 2026 [3]. "
        "Prices: Team (billed annually) rose from 10 USD to 12.50 USD per seat a month (+25%) "
        "on 17 Sep 2026 [4]."
    )
    assert [(each["number"], each["date"], each["url"]) for each in brief.citations[2:]] == [
        (3, "2026-09-17", "https://acme.test/teapot"),
        (4, "2026-09-17", "https://acme.test/pricing"),
    ]


def test_a_company_gets_one_job_and_only_when_it_has_news(rows, db, settings, clock, write):
    company = rows.company()
    rows.company(name="Quiet")
    for _ in range(5):
        rows.link(company)
    assert [enqueue_due(db, settings), enqueue_due(db, settings)] == [1, 0]
    assert [write(), write()] == [{"template": 1}, {}]
    assert briefs(rows)[0].text == (
        "Hiring (5 job ads in 30 days), most recently: "
        "a job ad was listed on 17 Aug 2026 [1][2][3]."
    )
    rows.link(company, first_seen_at=db.now() - timedelta(days=1))
    assert write() == {"template": 1}
    clock.advance(timedelta(days=40))
    assert write() == {}


def test_a_brief_is_rewritten_when_a_fact_is_retracted(rows, db, write):
    site = rows.site()
    link = rows.link(rows.company(site))
    change = rows.change(rows.offer(rows.item(site)))
    write()
    rows.set(price_changes, change, retracted_at=db.now())
    write()
    rows.set(linkedin_links, link, company_id=None)
    write()

    first, second, third = (brief.text for brief in briefs(rows))
    assert ("Kettle fell" in first, "Kettle" in second) == (True, False)
    assert third == "No news in the 30 days to 17 Aug 2026."


def test_the_brief_shown_needs_no_run_and_drops_a_fact_at_once(rows, db, settings, gemini, write):
    site = rows.site()
    company = rows.company(site)

    def shown():
        brief = db.transact(current_brief, company, db.now(), ZoneInfo("UTC"))
        return brief and brief["text"]

    assert shown() is None
    offer = rows.offer(rows.item(site))
    change = rows.change(offer)
    assert shown() == "Prices: Kettle fell from 20 USD to 15 USD (-25%) on 17 Aug 2026 [1]."
    gemini.answer = lambda call: says("Acme cut its Kettle on 17 Aug 2026.", 1)
    write(gemini.configure(settings))
    assert shown() == "Acme cut its Kettle on 17 Aug 2026 [1]."
    rows.set(offers, offer, name="Teapot")
    assert shown().startswith("Prices: Teapot fell")
    rows.set(price_changes, change, retracted_at=db.now())
    assert shown() == "No news in the 30 days to 17 Aug 2026."


def test_a_brief_dates_events_in_the_schedulers_time_zone(rows, db):
    company = rows.company()
    rows.link(company, first_seen_at=datetime(2026, 8, 16, 2, tzinfo=UTC))
    brief = db.transact(current_brief, company, db.now(), ZoneInfo("America/New_York"))
    assert brief["text"] == "Hiring: a job ad was listed on 15 Aug 2026 [1]."
    assert brief["citations"][0]["date"] == "2026-08-15"


def test_a_run_takes_its_number_of_jobs_oldest_news_first(rows, db, write):
    made = [rows.company(name=f"Firm {number}") for number in range(7)]
    for age, company in enumerate(made):
        rows.link(company, first_seen_at=db.now() - timedelta(hours=age))
    assert write(max_jobs=1) == {"template": 1}
    assert write(max_jobs=5) == {"template": 5}
    written = [brief.company_id for brief in briefs(rows)]
    assert (written[0], sorted(written)) == (made[-1], made[1:])


def test_gemini_is_sent_the_name_and_public_facts_only(rows, settings, gemini, write):
    site = rows.site()
    company = rows.company(site)
    rows.link(company, title="Poach their CTO", notes="call Dana")
    write(gemini.configure(settings))
    assert gemini.calls == []
    rows.change(rows.offer(rows.item(site)))
    gemini.script(unavailable())
    gemini.answer = lambda call: says("Acme cut its Kettle on 17 August 2026.", 2)

    write(gemini.configure(settings))

    _, brief = briefs(rows)
    assert brief.text == (
        "Acme cut its Kettle on 17 August 2026 [2]. "
        "Hiring: “Poach their CTO” was listed on 17 Aug 2026 [1]."
    )
    assert (brief.method, [each["number"] for each in brief.citations]) == ("model", [1, 2])
    fall = "Kettle fell from 20 USD to 15 USD (-25%) on 17 Aug 2026"
    assert json.loads(gemini.calls[-1].text) == {
        "company": "Acme",
        "totals": {"price": "1 change in 30 days"},
        "facts": [{"number": 2, "kind": "price", "text": fall}],
    }


def test_the_template_is_used_after_a_false_draft_or_a_spent_quota(rows, settings, gemini, write):
    site = rows.site()
    company = rows.company(site)
    gemini.answer = lambda call: says("Acme hired 40 people on 17 Aug 2026.", 1)
    rows.change(rows.offer(rows.item(site)))
    write(gemini.configure(settings))
    gemini.script(per_day_quota())
    rows.link(company)
    write(gemini.configure(settings))

    false_draft, no_quota = briefs(rows)
    assert (false_draft.method, no_quota.method) == ("template", "template")
    assert false_draft.note == "The model's draft states what its facts do not: 40."
    assert "quota" in no_quota.note


def test_briefs_wait_behind_pages_that_need_the_model(rows, settings, gemini, write):
    site = rows.site()
    rows.company(site)
    rows.change(rows.offer(rows.item(site)))
    rows.work(Stage.MODEL_READ, 1)
    write(gemini.configure(settings))
    assert (briefs(rows), gemini.calls) == ([], [])


NOW = datetime(2026, 8, 17, tzinfo=UTC)
RISE = "Team rose from 10 USD to 1,200.50 USD a month (+25%) on 17 Aug 2026"
DOSSIER = CompanyFacts(
    "37signals",
    NOW,
    [NewsEvent(NewsKind.JOB, key, NOW) for key in range(4)] + [NewsEvent(NewsKind.PRICE, 1, NOW)],
    [
        Fact(1, NewsKind.JOB, NOW, "a job ad was listed on 3 Aug 2026", ""),
        Fact(2, NewsKind.PRICE, NOW, RISE, ""),
    ],
)


@pytest.mark.parametrize(
    ("text", "fact"),
    [
        ("37signals has four job ads in 30 days, the latest from 3 August 2026", 1),
        ("On 17 Aug 2026 it raised Team by 25 percent, to 1200.5 USD per month", 2),
    ],
)
def test_a_draft_may_respell_its_facts(text, fact):
    assert from_draft(Draft(**says(f"{text} [{fact}].")), DOSSIER) == f"{text} [{fact}]."


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ("Team rose to 17 USD on 17 Aug 2026", [2]),
        ("Team rose from 10 EUR on 17 Aug 2026", [2]),
        ("Team rose from €10 USD on 17 Aug 2026", [2]),
        ("Team rose 10% on 17 Aug 2026", [2]),
        ("Team rose on 17 Sep 2026", [2]),
        ("Team fell on 17 Aug 2026", [2]),
        ("Team doubled on 17 Aug 2026", [2]),
        ("Team costs 10 USD a year since 17 Aug 2026", [2]),
        ("Team rose from 10 USD on 3 Aug 2026", [1]),
        ("Five ads were listed by 3 Aug 2026", [1]),
        ("See https://evil.test of 3 Aug 2026", [1]),
        ("An ad was listed on 3 Aug 2026", [1, 3]),
        ("An ad was listed on 3 Aug 2026 [7]", [1]),
        ("An ad was listed on 3 Aug 2026 [1, 4]", [1]),
        ("An ad was listed on 3 Aug 2026", []),
        ("It is hiring", [1]),
    ],
)
def test_a_draft_that_goes_beyond_its_facts_is_dropped(text, facts):
    with pytest.raises(UnfaithfulDraftError):
        from_draft(Draft(**says(text, *facts)), DOSSIER)


def test_a_run_that_looks_for_news_while_a_brief_commits_does_not_double_it(
    rows, db, settings, write, monkeypatch
):
    rows.link(rows.company())
    store, rivals = stage._store, []
    blocked = sa.text("SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))")

    def store_beside_a_rival(conn, **values):
        store(conn, **values)
        if not rivals:
            rivals.append(pool.submit(enqueue_due, db, settings))
            eventually(lambda: conn.scalar(blocked), "the rival waits for the work's row")

    monkeypatch.setattr(stage, "_store", store_beside_a_rival)
    with ThreadPoolExecutor() as pool:
        write()
    write()
    assert len(briefs(rows)) == 1
