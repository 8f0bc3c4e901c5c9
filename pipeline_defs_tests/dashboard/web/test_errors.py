"""The reply to a bad request, or to any request while the database is failing."""

from urllib.parse import quote

import pytest
import sqlalchemy as sa

from pipeline_defs.dashboard.web.pages import NOTICE_COOKIE


def test_a_refusal_names_the_invalid_parameter(call):
    for line, options, start in [
        ("GET /api/tracked-items?outcome=x", {}, "outcome: Input should be 'priced'"),
        ("GET /api/links?outcome=x", {}, "outcome: "),
        ("POST /api/alert-rules", {"json": {"trigger": "percent", "threshold": []}}, "threshold: "),
        ("POST /api/alert-rules", {"json": {"trigger": "sometimes"}}, "trigger: "),
        ("POST /api/alert-rules", {"json": {"trigger": "plans", "delivery": "post"}}, "delivery: "),
        ("POST /api/alert-rules", {"json": {"trigger": "plans", "item_id": 2**70}}, "item_id: "),
    ]:
        detail = call(line, **options).json()["detail"]
        assert detail.startswith(start)
        assert detail.count(": ") == 1
    assert "'stopped'" in call("GET /api/links?outcome=x").json()["detail"]


def test_a_wrong_address_gets_a_plain_message(call):
    for path, status, message in [
        ("/items/abc", 404, "There is nothing at this address."),
        (f"/companies/{10**30}", 404, "There is nothing at this address."),
        ("/scheduler/run-now", 404, "There is nothing at this address."),
        ("/items/999", 404, "There is no tracked item number 999."),
        ("/items?outcome=x", 422, "cannot use what the address gives for <code>outcome</code>."),
    ]:
        reply = call(f"GET {path}")
        assert (reply.status_code, message in reply.text) == (status, True), path


def test_a_body_that_is_no_json_object_is_refused(call):
    as_json, as_form = "application/json", "application/x-www-form-urlencoded"
    for body, kind in [("{", as_json), ("[]", as_json), ("", as_json), ('{"url": "a"}', as_form)]:
        reply = call("POST /api/tracked-items", data=body, headers={"Content-Type": kind})
        assert reply.status_code == 422
        assert "JSON object, with `Content-Type: application/json`" in reply.json()["detail"]


def test_a_misspelt_field_changes_nothing(call, find):
    company = find("companies", q="lumenquill")
    for path, body, name in [
        (f"/api/companies/{company['id']}/website/reject", {"website": "a.example"}, "website"),
        ("/api/alert-rules", {"trigger": "any_change", "company": company["id"]}, "company"),
    ]:
        reply = call(f"POST {path}", json=body)
        assert reply.status_code == 422
        assert reply.json()["detail"].startswith(f"{name}: ")
    assert call("POST /api/alert-rules", json={"trigger": "plans", "\ud800": 1}).status_code == 422
    assert find("companies", q="lumenquill") == company
    assert [rule["id"] for rule in call("GET /api/alert-rules").json()["items"]] == [None, None]


def test_a_notice_that_cannot_be_read_is_ignored(call):
    """Any program on another port of the same host can set the cookie."""
    for cookie in (quote(r'["\ud800", true, "", {}]'), "[" * 3000, "[1]", "%ff"):
        assert call("GET /runs", cookies={NOTICE_COOKIE: cookie}).status_code == 200


def test_without_the_database_every_read_says_so(call, db, postgres):
    name = db.engine.url.database
    postgres.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    db.close()
    for path in ("/", "/items/1", "/api/runs", "/metrics", "/healthz", "/api/exports/prices"):
        reply = call(f"GET {path}")
        assert (reply.status_code, "The database cannot" in reply.text) == (503, True), path


def test_a_database_that_takes_no_writes_is_named_as_the_cause(call, db, postgres):
    postgres.execute(
        f"ALTER DATABASE {db.engine.url.database} SET default_transaction_read_only=on"
    )
    db.close()
    reply = call("POST /api/tracked-items/1/pause")
    assert (reply.status_code, "pricetrail doctor" in reply.text) == (503, True)


@pytest.mark.parametrize(("error", "status"), [(sa.exc.TimeoutError(), 503), (KeyError(), 500)])
def test_any_other_failure_is_json_too(call, db, error, status):
    @sa.event.listens_for(db.engine, "begin")
    def fail(_):
        raise error

    reply = call("GET /api/runs")
    assert (reply.status_code, list(reply.json())) == (status, ["detail"])
