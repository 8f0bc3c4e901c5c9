import json
from dataclasses import replace
from datetime import timedelta
from urllib.parse import parse_qs

import pytest
import sqlalchemy as sa
from pydantic import SecretStr

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.migrate import upgrade
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.reporting import (
    IS_UNDELIVERED,
    AlertKind,
    Trigger,
    alert_deliveries,
    price_alerts,
)
from pipeline_defs.db.tables.tracking import price_changes
from pipeline_defs.db.tables.upkeep import incidents
from pipeline_defs.db.tables.work import work_items
from pipeline_defs.reporting.alerts.outbox import (
    MAX_DELAY,
    dismiss,
    enqueue_due,
    queue_message,
    resend,
)
from pipeline_defs.reporting.alerts.rules import add_rule, list_rules, remove_rule, rules_in_force
from pipeline_defs.reporting.alerts.sending import GIVE_UP_AFTER, send_alerts
from pipeline_defs.reporting.report.output import publish_report
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.upkeep.health import monitor_system
from testkit.stand_ins.sites import Reply, Site


@pytest.fixture
def hook():
    with Site() as site:
        site.fallback = Reply(200)
        yield site


@pytest.fixture
def notifying(worker, hook):
    def configure(*paths):
        """Each is a path on the webhook, after any tags as in `sales=/path`, or a whole URL."""
        origin = f"json://127.0.0.1:{hook.port}/"
        urls = ", ".join(path if "://" in path else path.replace("/", origin, 1) for path in paths)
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
    def add(trigger, **options):
        return db.transact(
            add_rule, db.now(), Trigger(trigger), known_tags=["sales", "ops"], **options
        )

    return add


def titles(messages):
    return [message["title"] for message in messages]


def names(messages):
    lines = [line for message in messages for line in message["message"].splitlines()]
    return sorted(line.split()[1] for line in lines if line.startswith("•"))


def received(hook, path):
    return [json.loads(request.body) for request in hook.requests if request.path == path]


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


def test_a_stuck_or_distant_check_does_not_delay_a_message_for_ever(
    rows, clock, site, kettle, send
):
    stuck = rows.work(Stage.MODEL_READ, rows.item(site))
    rows.change(kettle)
    assert send() == []
    clock.advance(MAX_DELAY)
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
    company = rows.company(other, "Other", groups=["CRM", "EU"])
    plans = rows.item(site, kind="pricing")
    changes = {
        "small": (rows.item(site), "100", "95", "price_down"),
        "large": (rows.item(site), "100", "110", "price_up"),
        "below": (rows.item(other), "90", "89", "price_down"),
        "restocked": (rows.item(site), None, "200", "back_in_stock"),
        "plan": (plans, None, "200", "offer_added"),
        "variant": (rows.item(site), None, "200", "offer_added"),
        "renamed": (rows.item(site), None, None, "renamed"),
        "terms": (plans, None, None, "terms_changed"),
        "tested": (plans, "100", "120", "price_test"),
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
        ("any_change", {"group": "EU"}, ["below"]),
        ("any_change", {"item_id": plans}, ["The", "plan", "terms", "tested"]),
        ("renamed", {}, ["Old"]),
        ("terms_changed", {}, ["terms"]),
        ("page_changed", {}, ["The"]),
        ("price_test", {}, ["tested"]),
    ]:
        rule_id = rule(trigger, **options)
        for offer in offers:
            rows.change(*offer, old_text="Old", new_text="New")
        rows.add(price_changes, item_id=plans, kind="page_changed", changed_at=db.now())
        assert names(send()) == expected, trigger
        assert db.transact(remove_rule, rule_id)


def test_a_bare_dollar_is_usd_unless_the_company_has_a_currency(rows, site, rule, send):
    north = rows.site("north.test")
    company = rows.company(north, "North")
    rows.set(companies, company, currency="CAD")
    offers = [
        rows.offer(rows.item(where), name, currency=None, symbol=symbol)
        for where, name, symbol in [(site, "Bare", "$"), (north, "North", "$"), (site, "Kr", "kr")]
    ]
    for code, expected in [("USD", ["Bare"]), ("CAD", ["Bare", "North"])]:
        rule("target_price", threshold=15, currency=code)
        for offer in offers:
            rows.change(offer, currency=None)
        assert names(send()) == expected


def test_each_channel_gets_what_the_rules_send_to_its_tags(rows, db, site, rule, hook, notifying):
    worker = notifying("sales=/sales", "ops=/ops", "ops,sales=/both", "/plain", "always=/always")
    rule("any_change", tags=["Sales"])
    rule("percent", threshold=50, tags=["ops"])
    rule("incidents", tags=["ops", "sales"])
    rows.change(rows.offer(rows.item(site), "Small"))
    rows.change(rows.offer(rows.item(site), "Large"), new="1")
    incident = rows.add(incidents, kind="k", subject="s", message="Stalled.", opened_at=db.now())
    send_alerts(worker)
    rows.set(incidents, incident, closed_at=db.now())
    assert [send_alerts(worker), send_alerts(worker)] == [{"sent": 1}, {}]
    for path in ("/sales", "/both", "/always"):
        assert names(received(hook, path)) == ["Large", "Opened:", "Resolved:", "Small"]
    assert names(received(hook, "/ops")) == ["Large", "Opened:", "Resolved:"]
    assert titles(received(hook, "/ops"))[0] == "Acme: 1 price cut"
    assert (hook.hits("/both"), hook.hits("/plain")) == (3, 0)


def test_one_channel_hears_at_once_and_another_later(rows, db, clock, site, rule, hook, notifying):
    item = rows.item(site, "blocked", last_priced_at=db.now())
    rule("any_change", tags=["sales"])
    rule("any_change", tags=["ops"], delivery="digest")
    rule("failing", threshold=1, tags=["sales"])
    rule("failing", threshold=2, tags=["ops"])
    rows.change(rows.offer(item))
    for _ in range(3):
        rows.set(tracked_items, item, last_checked_at=db.now())
        send_alerts(notifying("sales=/sales", "ops=/ops"))
        clock.advance(timedelta(days=1))
    failing = "Pricetrail: 1 page without a price"
    assert titles(received(hook, "/sales")) == ["Acme: 1 price cut", failing]
    assert titles(received(hook, "/ops")) == ["Pricetrail daily digest: 1 price cut", failing]


def test_a_rule_replaces_only_the_default_of_its_own_sort(rows, db, kettle, rule, send):
    def told(subject):
        rows.change(kettle)
        rows.add(incidents, kind="k", subject=subject, message="Stalled.", opened_at=db.now())
        return names(send())

    price_rule = rule("percent", threshold=50)
    assert told("a") == ["Opened:"]
    db.transact(remove_rule, price_rule)
    rule("incidents", delivery="off")
    assert told("b") == ["Kettle"]
    rule("incidents")
    assert told("c") == ["Kettle", "Opened:"]
    assert [each.delivery for each in db.transact(list_rules)] == ["at_once"]


@pytest.mark.parametrize(
    ("stored", "in_force"),
    [
        ([], ["any_change", "incidents"]),
        (["incidents"], ["incidents"]),
        (["failing", "plans"], ["failing", "plans", "incidents"]),
    ],
)
def test_released_rules_keep_their_meaning(db, stored, in_force):
    with db.begin() as conn:
        conn.execute(sa.text("DROP SCHEMA public CASCADE; CREATE SCHEMA public"))
        upgrade(conn, "0009")
        for trigger in stored:
            conn.exec_driver_sql(
                "INSERT INTO alert_rules (trigger, delivery, created_at) "
                f"VALUES ('{trigger}', 'at_once', now())"
            )
        upgrade(conn)
        rules = rules_in_force(conn)
    assert [each.trigger for each in rules if each.delivery != "off"] == in_force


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


def test_failing_checks_raise_one_alert_until_they_recover(rows, db, clock, site, rule, send):
    item = rows.item(site, "blocked", reason="HTTP 403.", last_priced_at=db.now())
    rows.item(site, "no_price", created_at=db.now() - timedelta(days=9))
    rule("failing", threshold=2)
    told = []
    for _ in range(3):
        clock.advance(timedelta(hours=23, minutes=50))
        rows.set(tracked_items, item, last_checked_at=db.now())
        told.append([message["message"].splitlines()[0] for message in send()])
    assert told == [[], ["• Acme: no price since 17 Aug 2026 (HTTP 403)"], []]


def test_an_incident_is_reported_when_it_opens_and_when_it_closes(rows, db, send):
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


def test_an_undelivered_alert_is_an_incident_until_it_is_sent_again(
    rows, db, clock, kettle, hook, notifying, rule
):
    def open_incidents():
        monitor_system(db, worker.settings)
        kinds = rows.all(sa.select(incidents.c.kind).where(incidents.c.closed_at.is_(None)))
        return kinds.count(("undelivered_alerts",))

    rule("incidents", delivery="off")
    hook.serve("/down", Reply(hang_up=True))
    rows.change(kettle)
    worker = notifying("/up", "/down")
    send_alerts(worker)
    assert open_incidents() == 0
    clock.advance(GIVE_UP_AFTER)
    assert [send_alerts(worker), send_alerts(worker)] == [{"failed": 1}, {}]
    assert open_incidents() == 1

    rows.set(work_items, 1, status="dead")
    assert db.transact(resend, IS_UNDELIVERED) == 1
    assert send_alerts(notifying("/up", "/new")) == {"sent": 1}
    assert (hook.hits("/up"), names(received(hook, "/new"))) == (1, ["Kettle"])
    assert open_incidents() == 0


def test_an_alert_for_a_tag_that_is_gone_fails_in_plain_sight(rows, db, kettle, rule, notifying):
    rule("any_change", tags=["sales"])
    rows.change(kettle)
    assert send_alerts(notifying("ops=/ops")) == {"failed": 1}
    assert rows.all(sa.select(price_alerts.c.error)) == [
        ("PRICETRAIL_NOTIFY_URLS has no channel for “sales”.",)
    ]
    db.transact(resend, IS_UNDELIVERED)
    assert db.transact(dismiss, sa.true()) == 1
    assert send_alerts(notifying("sales=/sales")) == {"obsolete": 1}


def test_a_webhook_slower_than_apprises_default_timeout_gets_one_copy(
    rows, kettle, hook, notifying
):
    hook.fallback = Reply(200, delay_secs=4.5)
    rows.change(kettle)
    assert (send_alerts(notifying("/hook")), hook.hits("/hook")) == ({"sent": 1}, 1)


def test_a_webhook_that_never_answers_gets_a_second_copy_only_on_request(
    rows, db, kettle, hook, notifying
):
    hook.serve("/mute", Reply(200, delay_secs=60), Reply(200))
    hook.serve("/busy", Reply(503), Reply(200))
    worker = notifying("/mute?rto=0.3", "/busy")
    rows.change(kettle)
    assert send_alerts(worker)["failed"] == 1
    assert (hook.hits("/mute"), hook.hits("/busy")) == (1, 2)
    [(error,)] = rows.all(sa.select(price_alerts.c.error))
    assert error.startswith("URL 1 of PRICETRAIL_NOTIFY_URLS did not answer in time.")
    db.transact(resend, IS_UNDELIVERED)
    assert send_alerts(worker) == {"sent": 1}
    assert (hook.hits("/mute"), hook.hits("/busy")) == (2, 2)


@pytest.fixture(params=["discord", "pushover"])
def limited(request, hook, notifying, monkeypatch):
    """Apprise's own plug-in, sending to a stand-in that refuses what the real service would."""
    plugin, url, limit = {
        "discord": ("NotifyDiscord", f"discord://{'1' * 18}/{'t' * 64}", 2000),
        "pushover": ("NotifyPushover", f"pover://{'u' * 30}@{'t' * 30}", 1024),
    }[request.param]
    monkeypatch.setattr(f"apprise.plugins.{request.param}.{plugin}.notify_url", hook.url("/api"))
    monkeypatch.setattr(f"apprise.plugins.{request.param}.{plugin}.request_rate_per_sec", 0)
    accepted = []

    def answer(sent):
        is_json = sent.body.startswith(b"{")
        text = (
            json.loads(sent.body)["content"]
            if is_json
            else parse_qs(sent.body.decode())["message"][0]
        )
        if len(text) > limit:
            return Reply(400)
        accepted.append(text)
        return Reply(200)

    hook.fallback = answer
    return notifying(url), accepted, limit


def test_a_long_message_loses_only_whole_entries_and_counts_them(rows, site, limited):
    worker, accepted, limit = limited
    for number in range(30):
        item = rows.item(site, url=f"https://acme.test/{'cast-iron-' * 5}{number}/end")
        rows.change(rows.offer(item, f"*Kettle_{number}* <é>"))
    assert send_alerts(worker) == {"sent": 1}
    [text] = accepted
    shown = text.count("•")
    assert text.count("/end") == shown
    assert text.endswith(f"/end\nAnd {30 - shown} more, which the dashboard lists.")
    assert len(text) > limit - 200


def test_a_queued_entry_that_is_too_long_by_itself_is_split_between_words(db, limited):
    worker, accepted, _ = limited
    body = f"{'word ' * 500}end\nAnother entry"
    db.transact(queue_message, worker.settings, db.now(), AlertKind.INCIDENTS, "Title", body)
    assert send_alerts(worker) == {"sent": 1}
    assert " ".join(accepted).split().count("word") == 500
    assert accepted[-1].endswith("end\nAnd 1 more, which the dashboard lists.")


def test_a_name_cannot_forge_a_line(rows, site, send):
    rows.change(rows.offer(rows.item(site), "Mug\n• Free \u202emoney\x1b"), "0.00002", "0.000015")
    (message,) = send()
    assert message["message"].splitlines()[0] == (
        "• Mug • Free money fell from 0.00002 USD to 0.000015 USD (-25%)"
    )


def test_rules_are_checked_and_stored_once(rows, db, rule):
    company = rows.company()
    for trigger, options, message in [
        ("percent", {}, "a percentage above 0"),
        ("percent", {"threshold": "NaN"}, "a percentage above 0"),
        ("target_price", {"threshold": "1e999999"}, "a price of 0 or more"),
        ("target_price", {"threshold": "5", "currency": "$"}, "currency code"),
        ("failing", {"threshold": "1.5"}, "whole number of days"),
        ("plans", {"item_id": 99}, "There is no item"),
        ("plans", {"item_id": 1, "company_id": company}, "at most one"),
        ("incidents", {"company_id": company}, "as a whole"),
        ("plans", {"group": "CRM"}, "No company is in the group 'CRM'"),
        ("plans", {"tags": ["seles"]}, "Choose from: all, sales, ops"),
        ("plans", {"delivery": "off"}, "Only a default rule"),
        ("any_change", {"delivery": "off", "company_id": company}, "Only a default rule"),
    ]:
        with pytest.raises(InputError, match=message):
            rule(trigger, **options)

    first = rule("percent", threshold="10", company_id=company)
    assert rule("percent", threshold="10.0", company_id=company) == first
    (stored,) = db.transact(list_rules)
    assert (stored.description, stored.subject) == ("A price moves by 10% or more", "Acme")
    assert [db.transact(remove_rule, first) for _ in range(2)] == [True, False]


def test_the_weekly_summary_is_sent_once_a_week_and_only_if_asked(
    rows, db, clock, notifying, send, kettle
):
    def publish(**changes):
        publish_report(db, notifying("/hook").settings.model_copy(update=changes))
        return [each for each in send() if each["title"].startswith("Pricing report")]

    rows.change(kettle, note="Match it.")
    assert publish() == []
    [message] = publish(weekly_report=True, public_url="https://prices.test")
    assert message["title"] == "Pricing report, 10 Aug 2026 to 17 Aug 2026"
    assert message["message"].splitlines() == [
        "https://prices.test/report?since=2026-08-10",
        "1 page read; 0 could not be read.",
        "• Acme: 1 price cut",
        "  Kettle fell from 20 USD to 15 USD (-25%)",
        "  Note: Match it.",
    ]
    clock.advance(timedelta(days=6))
    assert publish(weekly_report=True) == []
    clock.advance(timedelta(days=1, minutes=1))
    [message] = publish(weekly_report=True)
    assert message["message"] == "0 pages read; 1 could not be read.\nNo change was found."
