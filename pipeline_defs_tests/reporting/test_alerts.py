import json
from dataclasses import replace
from datetime import timedelta

import pytest
import sqlalchemy as sa
from pydantic import SecretStr

from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.reporting import alert_deliveries, price_alerts
from pipeline_defs.db.tables.tracking import price_changes
from pipeline_defs.db.tables.upkeep import incidents
from pipeline_defs.db.tables.work import work_items
from pipeline_defs.errors import InputError
from pipeline_defs.reporting.alerts.bundles import LONGEST_HOLD
from pipeline_defs.reporting.alerts.outbox import enqueue_due
from pipeline_defs.reporting.alerts.rules import add_rule, list_rules, remove_rule
from pipeline_defs.reporting.alerts.sending import GIVE_UP_AFTER, send_alerts
from pipeline_defs.stages import Stage
from pipeline_defs_tests.stand_ins.sites import Reply, Site


@pytest.fixture
def hook():
    with Site() as site:
        site.fallback = Reply(200)
        yield site


@pytest.fixture
def notifying(worker, hook):
    def configure(*paths):
        urls = ", ".join(f"json://127.0.0.1:{hook.port}{path}" for path in paths)
        settings = worker.settings.model_copy(update={"notify_urls": SecretStr(urls)})
        return replace(worker, settings=settings)

    return configure


@pytest.fixture
def send(notifying, hook):
    """Runs the stage, and gives the messages that the webhook got from it."""

    def run():
        hook.requests.clear()
        send_alerts(notifying("/hook"))
        return [json.loads(request.body) for request in hook.requests]

    return run


@pytest.fixture
def site(rows):
    site = rows.site()
    rows.company(site)
    return site


@pytest.fixture
def kettle(rows, site):
    return rows.offer(rows.item(site, url="https://acme.test/kettle"))


@pytest.fixture
def rule(db):
    return lambda trigger, **options: db.transact(add_rule, db.now(), trigger, **options)


def titles(messages):
    return [message["title"] for message in messages]


def names(messages):
    lines = [line for message in messages for line in message["message"].splitlines()]
    return sorted(line.split()[1] for line in lines if line.startswith("•"))


def test_with_no_rule_a_change_arrives_once(rows, kettle, send):
    rows.change(kettle)
    (message,) = send()
    assert message["title"] == "Acme: 1 price cut"
    assert message["message"] == (
        "• Kettle fell from 20 USD to 15 USD (-25%)\n  https://acme.test/kettle"
    )
    assert send() == []


def test_a_sale_is_one_message_though_its_checks_end_one_by_one(rows, site, send):
    items = [rows.item(site) for _ in range(22)]
    last_check = rows.work(Stage.PRICE_CHECK, items[-1])
    rows.change(rows.offer(rows.item(rows.site("other.test"))))
    for item in items[:-1]:
        rows.change(rows.offer(item))
    assert titles(send()) == ["other.test: 1 price cut"]

    rows.change(rows.offer(items[-1], "Teapot"), new="2")
    rows.set(work_items, last_check, status="done")
    (message,) = send()
    assert message["title"] == "Acme: 22 price cuts"
    assert message["message"].startswith("• Teapot fell")
    assert message["message"].endswith("And 2 more, which the dashboard lists.")


def test_a_stuck_or_distant_check_does_not_hold_a_message_for_ever(rows, clock, site, kettle, send):
    stuck = rows.work(Stage.MODEL_READ, rows.item(site))
    rows.change(kettle)
    assert send() == []
    clock.advance(LONGEST_HOLD)
    assert len(send()) == 1
    rows.set(work_items, stuck, due_at=sa.func.now() + timedelta(hours=9))
    rows.change(kettle)
    assert len(send()) == 1


def test_a_change_that_commits_after_a_later_one_is_not_missed(rows, db, site, kettle, send):
    teapot = rows.offer(rows.item(site), "Teapot")
    with db.begin() as slow:
        slow.execute(price_changes.insert().values(rows.change_values(kettle)))
        rows.change(teapot)
        assert names(send()) == ["Teapot"]
    assert names(send()) == ["Kettle"]


def test_a_retracted_change_is_not_sent_even_from_the_outbox(rows, db, kettle, notifying, send):
    rows.change(kettle, retracted_at=db.now())
    assert send() == []
    change = rows.change(kettle)
    assert enqueue_due(db, notifying("/hook").settings) == 1
    rows.set(price_changes, change, retracted_at=db.now())
    assert send() == []
    assert rows.all(sa.select(price_alerts.c.status)) == [("retracted",)]


def test_turning_alerts_on_replays_nothing(rows, db, clock, worker, kettle, rule, send):
    rows.change(kettle)
    send_alerts(worker)
    assert rows.all(sa.select(price_alerts.c.status)) == [("recorded",)]
    rows.change(kettle, changed_at=db.now() - timedelta(days=30))
    assert send() == []
    rows.change(kettle)
    clock.advance(timedelta(minutes=1))
    rule("any_change")
    assert send() == []


def test_each_rule_picks_its_own_changes(rows, db, site, rule, send):
    other = rows.site("other.test")
    company = rows.company(other, "Other")
    plans = rows.item(site, kind="pricing")
    changes = {
        "small": (rows.item(site), "100", "95", "price_down"),
        "large": (rows.item(site), "100", "110", "price_up"),
        "below": (rows.item(other), "90", "89", "price_down"),
        "restocked": (rows.item(site), None, "200", "back_in_stock"),
        "plan": (plans, None, "200", "offer_added"),
        "variant": (rows.item(site), None, "200", "offer_added"),
        "excluded": (rows.item(site, state="excluded"), "100", "1", "price_down"),
    }
    offers = [(rows.offer(item, name), *change) for name, (item, *change) in changes.items()]
    for trigger, options, expected in [
        ("percent", {"threshold": "10%"}, ["large"]),
        ("target_price", {"threshold": "95", "currency": "usd"}, ["small"]),
        ("target_price", {"threshold": "95", "currency": "EUR"}, []),
        ("back_in_stock", {}, ["restocked"]),
        ("plans", {}, ["plan"]),
        ("any_change", {"company_id": company}, ["below"]),
        ("any_change", {"item_id": plans}, ["plan"]),
    ]:
        rule_id = rule(trigger, **options)
        for offer in offers:
            rows.change(*offer)
        assert names(send()) == expected, trigger
        assert db.transact(remove_rule, rule_id)


def test_a_digest_goes_out_once_a_day_after_the_round(rows, db, clock, site, rule, send):
    item = rows.item(site)
    offer = rows.offer(item)
    rule("any_change", delivery="digest")
    rule("percent", threshold=50)
    rows.change(offer, new="1")
    rows.change(offer)
    assert titles(send()) == ["Acme: 1 price cut", "Pricetrail daily digest: 1 price cut"]

    rows.change(offer)
    assert send() == []
    clock.advance(timedelta(days=1))
    assert send() == []
    rows.change(offer, kind="out_of_stock")
    rows.set(tracked_items, item, last_checked_at=db.now())
    assert titles(send()) == ["Pricetrail daily digest: 2 changes"]


def test_failing_checks_are_told_once_a_spell(rows, db, clock, site, rule, send):
    item = rows.item(site, "blocked", reason="HTTP 403.", last_priced_at=db.now())
    rows.item(site, "no_price", created_at=db.now() - timedelta(days=9))
    rule("failing", threshold=2)
    told = []
    for _ in range(3):
        clock.advance(timedelta(hours=23, minutes=50))
        rows.set(tracked_items, item, last_checked_at=db.now())
        told.append([message["message"].splitlines()[0] for message in send()])
    assert told == [[], ["• Acme: no price since 17 Aug 2026 (HTTP 403)"], []]


def test_an_incident_is_told_when_it_opens_and_when_it_closes(rows, db, send):
    incident = rows.add(incidents, kind="k", subject="s", message="Stalled.", opened_at=db.now())
    assert [message["message"] for message in send() + send()] == ["• Opened: Stalled."]
    rows.set(incidents, incident, closed_at=db.now())
    assert [message["message"] for message in send() + send()] == ["• Resolved: Stalled."]


def test_only_the_failing_url_is_tried_again(rows, db, clock, kettle, hook, notifying, caplog):
    worker = notifying("/good", "/hush-token")
    hook.serve("/hush-token", *[Reply(503, "no hush-token")] * 6, Reply(200))
    rows.change(kettle)

    send_alerts(worker)
    (alert,) = rows.all(sa.select(price_alerts))
    assert (alert.status, hook.hits("/hush-token")) == ("retrying", 5)
    assert alert.error == "URL 2 of PRICETRAIL_NOTIFY_URLS answered with HTTP 503."
    assert enqueue_due(db, worker.settings) == 0
    stored = [rows.all(sa.select(each)) for each in (price_alerts, alert_deliveries, work_items)]
    assert "hush-token" not in f"{stored} {caplog.text}"

    assert send_alerts(worker) == {"retrying": 1}
    clock.advance(timedelta(minutes=5))
    assert enqueue_due(db, worker.settings) == 1
    assert [send_alerts(worker), send_alerts(worker)] == [{"sent": 1}, {}]
    assert (hook.hits("/good"), hook.hits("/hush-token")) == (1, 7)


def test_a_delivery_is_given_up_after_days(rows, clock, kettle, hook, notifying):
    hook.fallback = Reply(hang_up=True)
    rows.change(kettle)
    worker = notifying("/hook")
    send_alerts(worker)
    clock.advance(GIVE_UP_AFTER)
    assert [send_alerts(worker), send_alerts(worker)] == [{"failed": 1}, {}]


def test_a_name_cannot_forge_a_line(rows, site, send):
    rows.change(rows.offer(rows.item(site), "Mug\n• Free \u202emoney\x1b"), "0.00002", "0.000015")
    (message,) = send()
    assert message["message"].splitlines()[0] == (
        "• Mug • Free money fell from 0.00002 USD to 0.000015 USD (-25%)"
    )


def test_rules_are_checked_and_stored_once(rows, db, rule):
    company = rows.company()
    for trigger, options, message in [
        ("sometimes", {}, "no kind of alert"),
        ("percent", {}, "a percentage above 0"),
        ("percent", {"threshold": "NaN"}, "a percentage above 0"),
        ("target_price", {"threshold": "1e999999"}, "a price of 0 or more"),
        ("target_price", {"threshold": "5", "currency": "$"}, "currency code"),
        ("failing", {"threshold": "1.5"}, "whole number of days"),
        ("plans", {"delivery": "pigeon"}, "at_once, digest"),
        ("plans", {"item_id": 2**70}, "There is no item"),
        ("plans", {"item_id": 1, "company_id": company}, "at most one"),
        ("incidents", {"company_id": company}, "as a whole"),
    ]:
        with pytest.raises(InputError, match=message):
            rule(trigger, **options)

    first = rule("percent", threshold="10", company_id=company)
    assert rule("percent", threshold="10.0", company_id=company) == first
    (stored,) = db.transact(list_rules)
    assert (stored.description, stored.subject) == ("A price moves by 10% or more", "Acme")
    assert [db.transact(remove_rule, first) for _ in range(2)] == [True, False]
