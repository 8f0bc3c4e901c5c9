import json
from dataclasses import replace
from datetime import timedelta

import pytest
from playwright.sync_api import expect
from pydantic import SecretStr

from pipeline_defs.db.tables.companies import companies
from pipeline_defs.demo.history import run_stages
from pipeline_defs.reporting.alerts.sending import send_alerts
from testkit.stand_ins.sites import Reply


@pytest.fixture
def worker(origin, configure, site, worker, settings):
    """Two channels, which the dashboard has too. The second refuses every message."""
    site.page("/hush-sales", "ok")
    site.serve("/hush-ops", Reply(401, "no hush-ops"))
    hook = f"json://me:hush@127.0.0.1:{site.port}"
    urls = SecretStr(f"sales={hook}/hush-sales, ops={hook}/hush-ops")
    configure(notify_urls=urls)
    return replace(worker, settings=settings.model_copy(update={"notify_urls": urls}))


def press(page, name):
    with page.expect_navigation():
        page.locator("button", has_text=name).first.click()


def test_a_rule_made_on_the_page_sends_an_alert_to_its_channel(page, site, find, worker, clock):
    page.goto(f"/items/{find('tracked-items', q='hausmischung')['id']}")
    page.get_by_role("link", name="Set an alert").click()
    page.get_by_label("When").select_option("percent")
    page.locator("[name=threshold]").fill("lots")
    page.get_by_label("sales").check()
    page.get_by_label("ops").check()
    press(page, "Add rule")
    expect(page.get_by_role("alert")).to_contain_text("needs a percentage")
    expect(page.get_by_label("ops")).to_be_checked()
    page.get_by_label("ops").uncheck()
    page.locator("[name=threshold]").fill("3")
    press(page, "Add rule")
    expect(page.locator("#rules li")).to_contain_text(["To sales", "An incident opens"])

    clock.advance(timedelta(days=1))
    run_stages(worker)
    [delivery] = site.requests
    assert "28.90 EUR to 29.90 EUR" in json.loads(delivery.body)["message"]
    press(page, "Remove")
    press(page, "Turn off: An incident")
    expect(page.locator("#rules li")).to_contain_text(["closes Off", "Any change Default"])
    expect(page.locator("#history summary").first).to_contain_text("Sent")


def test_a_channel_is_tested_and_a_failed_alert_sent_again_on_the_page(page, site, worker, db):
    db.transact(lambda conn: conn.execute(companies.update().values(groups=["CRM"])))
    page.goto("/alerts")
    page.locator("[name=group]").select_option("CRM")
    press(page, "Add rule")
    expect(page.locator("#rules")).to_contain_text("Group CRM")
    press(page, "Send a test: channel 2")
    expect(page.get_by_role("alert")).to_contain_text("answered with HTTP 401")

    press(page, page.locator("#history details button").first.text_content())
    send_alerts(worker)
    page.reload()
    expect(page.locator("#undelivered")).to_contain_text("1 alert could not be delivered")
    assert "hush" not in page.content()
    site.page("/hush-ops", "ok")
    press(page, "Send again")
    assert send_alerts(worker) == {"sent": 1}
    assert site.hits("/hush-sales") == 1
    expect(page.locator("#undelivered")).to_have_count(0)


def test_the_api_tests_channels_and_sends_again_and_tells_no_secret(call, site, worker, caplog):
    answers = []

    def ask(line, status=200, **options):
        answers.append(call(line, **options))
        assert answers[-1].status_code == status, answers[-1].text
        return answers[-1].json()

    assert ask("GET /api/channels")["items"][1] == {"number": 2, "service": "JSON", "tags": ["ops"]}
    assert ask("POST /api/channels/1/test") == {"delivered": True, "error": None}
    assert site.paths == ["/hush-sales"]
    assert "HTTP 401" in ask("POST /api/channels/2/test")["error"]
    ask("POST /api/channels/3/test", 404)
    rule = {"trigger": "price_test", "tags": ["ops"]}
    assert rule.items() <= ask("POST /api/alert-rules", json=rule).items()
    ask("POST /api/alert-rules", 400, json=rule | {"tags": ["json://hush"]})

    alert = f"/api/alerts/{ask('GET /api/alerts')['items'][0]['id']}"
    assert ask(f"POST {alert}/dismiss") == {"alerts": 0}
    ask(f"POST {alert}/resend")
    send_alerts(worker)
    [failed] = ask("GET /api/alerts?undelivered=true")["items"]
    assert failed["status"] == "retrying"
    assert ask("POST /api/alerts/dismiss") == {"alerts": 1}
    assert ask("POST /api/alerts/resend") == {"alerts": 0}
    site.page("/hush-ops", "ok")
    ask(f"POST {alert}/resend")
    assert send_alerts(worker) == {"sent": 1}
    assert "nothing left to send" in ask(f"POST {alert}/resend", 400)["detail"]
    ask("POST /api/alerts/999999/resend", 404)
    assert "hush" not in "".join([caplog.text, *(answer.text for answer in answers)])
