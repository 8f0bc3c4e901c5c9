import time
from datetime import timedelta
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect
from pydantic import SecretStr

from pipeline_defs.config.settings import Settings, parse_settings
from pipeline_defs.dashboard.app import create_app
from pipeline_defs.dashboard.web.access import is_loopback
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.upkeep.scheduler import stop_beating
from pipeline_defs_tests.dashboard.browsing import press, products

TOKEN = "correct horse battery"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.7", "localhost.example"])
def test_beyond_loopback_it_refuses_to_start_without_a_token(host):
    with pytest.raises(InputError, match="PRICETRAIL_TOKEN"):
        create_app(Settings(), None, None, host)


@pytest.mark.parametrize("host", ["127.0.0.1", "127.8.0.1", "::1", "[::1]", "LOCALHOST"])
def test_loopback_has_many_names(host):
    assert is_loopback(host)


def test_only_our_own_pages_and_scripts_may_press_a_button(call, origin, dagster):
    for headers in (
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Host": "localhost.rebound.example"},
        {"Host": "["},
    ):
        for path in ("/api/scheduler/pause", "/scheduler/pause"):
            assert call(f"POST {path}", headers=headers).status_code == 403, headers
    assert dagster.is_running
    for headers in ({}, {"Origin": origin}, {"Host": "localhost:8000"}, {"Host": "[::1]:8000"}):
        assert call("POST /api/scheduler/pause", headers=headers).json()["state"] == "paused"


def test_a_token_guards_every_route_but_health(call, configure, server, db):
    configure(token=SecretStr(TOKEN))
    for path, methods in server.app.openapi()["paths"].items():
        for method in methods.keys() if path != "/healthz" else ():
            assert call(f"{method} {path}").status_code == 401, path
    for path in ("/", "/docs", "/openapi.json", "/scheduler", "/static/%2e%2e/app.py"):
        assert call(f"GET {path}").status_code in (401, 404)

    bearer = {"Authorization": f"Bearer {TOKEN}", "Host": "prices.example"}
    assert call("GET /api/runs", headers=bearer).ok
    assert call("GET /metrics", auth=("anyone", TOKEN)).ok
    for wrong in ("Bearer", "Bearer wrong", "Basic !", "Bearer \xff"):
        assert call("GET /api/runs", headers={"Authorization": wrong}).status_code == 401

    db.transact(stop_beating)
    assert call("GET /healthz").json() == {"ok": False, "reasons": []}
    assert "daemon" in call("GET /healthz", headers=bearer).json()["reasons"][0]


def sign_in(call, **options):
    return call("POST /sign-in", data={"password": TOKEN}, **options).cookies.get_dict()


def test_a_session_ends_with_its_time_or_its_token(call, configure, clock):
    configure(token=SecretStr(TOKEN), view_token=SecretStr("only looking"))
    cookies = sign_in(call)
    configure(token=SecretStr("a later token"), view_token=SecretStr("only looking"))
    assert call("GET /runs", cookies=cookies).status_code == 401

    configure(token=SecretStr(TOKEN))
    cookies = sign_in(call)
    assert call("GET /runs", cookies=dict.fromkeys(cookies, "nonsense")).status_code == 401
    for days, status in [(29, 200), (1, 401)]:
        clock.advance(timedelta(days))
        assert call("GET /runs", cookies=cookies).status_code == status


def test_signing_out_revokes_every_copy_of_that_cookie_alone(call, configure):
    configure(token=SecretStr(TOKEN))
    copy, replaced = sign_in(call), sign_in(call)
    other_browser = sign_in(call, cookies=replaced)
    call("POST /sign-out", cookies=copy)
    configure(token=SecretStr(TOKEN))  # As after a restart.
    replies = [call("GET /runs", cookies=each) for each in (copy, replaced, other_browser)]
    assert [reply.status_code for reply in replies] == [401, 401, 200]


def test_the_cookie_is_secure_behind_a_proxy_that_ends_tls(call, configure):
    configure(token=SecretStr(TOKEN))
    for scheme in ("http", "https"):
        headers = {"Host": "prices.example", "Origin": f"{scheme}://prices.example"}
        reply = call("POST /sign-in", data={"password": TOKEN}, headers=headers)
        assert ("; secure" in reply.headers["Set-Cookie"]) == (scheme == "https")


def test_a_session_without_the_database_is_told_so(call, configure, db, postgres):
    configure(token=SecretStr(TOKEN))
    cookies = sign_in(call)
    postgres.execute(f"ALTER DATABASE {db.engine.url.database} ALLOW_CONNECTIONS false")
    db.close()
    reply = call("GET /runs", cookies=cookies)
    assert (reply.status_code, "The database cannot" in reply.text) == (503, True)


@pytest.mark.parametrize("others", [{}, {"PRICETRAIL_TOKEN": TOKEN}])
def test_a_view_token_that_would_limit_nobody_is_refused(others):
    with pytest.raises(InputError, match="PRICETRAIL_VIEW_TOKEN is wrong: it limits nobody"):
        parse_settings({"PRICETRAIL_VIEW_TOKEN": TOKEN} | others)


def test_wrong_guesses_are_slowed_but_a_session_goes_on(call, configure, monkeypatch):
    configure(token=SecretStr(TOKEN))
    session = sign_in(call)
    right, wrong = {"Authorization": f"Bearer {TOKEN}"}, {"Authorization": "Bearer wrong"}
    for _ in range(3):
        assert call("GET /api/runs").status_code == 401  # No password is no guess.
        assert call("GET /api/runs", headers=right).ok
        assert call("GET /api/runs", headers=wrong).status_code == 401
        assert call("GET /healthz", auth=("anyone", "wrong")).ok
        assert call("POST /sign-in", data={"password": "wrong"}).status_code == 403
    assert call("GET /api/runs", headers=wrong).status_code == 401

    # The right password is refused too, or the answer would still tell which guess was right.
    for reply in (
        call("GET /api/runs", headers=right),
        call("GET /sign-in", headers=right),
        call("POST /sign-in", data={"password": TOKEN}),
    ):
        assert (reply.status_code, reply.headers["Retry-After"]) == (429, "60")
        assert "Too many wrong passwords" in reply.text
    assert "Sign out" not in call("GET /static/nothing", headers=right).text
    assert call("GET /healthz", headers=right).ok
    assert call("GET /runs", cookies=session, headers=wrong).ok
    assert call("GET /api/runs", headers=right | {"X-Forwarded-For": "192.0.2.7"}).ok

    later = SimpleNamespace(time=lambda: time.time() + 61)
    monkeypatch.setattr("limits.storage.memory.time", later)
    assert call("GET /api/runs", headers=right).ok


def test_no_form_leads_to_another_site(call):
    for then in ("https://other.example", "//other.example", "/\\other.example", "/\t/x.example"):
        assert call("POST /sign-in", data={"then": then}).headers["Location"] == "/"
    for referer in ("http://127.0.0.1//other.example", "http://["):
        sent = call("POST /dead-work/retry", headers={"Referer": referer})
        assert sent.headers["Location"] == "/"


def test_another_website_and_a_rebound_name_get_nowhere(page, origin, site, dagster):
    pause = f"{origin}/api/scheduler/pause"
    page.goto(site.page("/", f'<form method="post" action="{pause}"><button>Go</button></form>'))
    page.evaluate("url => fetch(url, {method: 'POST', mode: 'no-cors'}).catch(() => {})", pause)
    press(page, "Go")
    expect(page.locator("body")).to_contain_text("came from another website")
    assert dagster.is_running
    assert page.goto(origin.replace("127.0.0.1", "rebound.example")).status == 403


def test_with_a_token_a_person_signs_in_and_out(page, configure):
    configure(token=SecretStr("a long password"))
    page.goto("/items?q=stove")
    page.get_by_label("Password").fill("a guess")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_have_text("That is not the password.")
    page.get_by_label("Password").fill("a long password")
    press(page, "Sign in")
    expect(products(page)).to_have_text(["Ember Stove"])
    press(page, "Sign out")
    expect(page.get_by_label("Password")).to_be_visible()
    assert page.goto("/items").status == 401
