import asyncio
import gzip
import itertools
import resource
import time
import zlib

import pytest

from pipeline_defs.clients.web import client
from pipeline_defs.clients.web.response import MIB, Failure, FetchError, Limits
from testkit.stand_ins.sites import Reply

GZIP = {"Content-Encoding": "gzip"}


@pytest.fixture
async def web(make_web):
    async with make_web() as entered:
        yield entered


async def failure(web, url, **options):
    with pytest.raises(FetchError) as caught:
        await web.get(url, **options)
    return caught.value


def drip():
    while True:
        time.sleep(0.02)
        yield b"x"


async def test_a_page_is_fetched_after_robots_txt_under_an_honest_name(web, shop):
    shop.redirect("/old", "/a#top")
    response = await web.get(shop.url("/old"))
    await web.get(shop.url("/a"))
    assert (response.url, response.status, response.body) == (shop.url("/a"), 200, b"page a")
    assert shop.paths == ["/robots.txt", "/old", "/a", "/a"]
    assert all(r.headers["user-agent"].startswith("Pricetrail/") for r in shop.requests)


async def test_a_conditional_request_may_get_a_304(web, shop):
    url = shop.page("/a", "page a", etag='"v1"')
    assert (await web.get(url, etag=(await web.get(url)).etag)).not_modified


def test_a_client_can_be_entered_again_on_a_new_event_loop(make_web, shop):
    web = make_web()

    async def fetch():
        async with web:
            return (await web.get(shop.url("/a"))).body

    assert [asyncio.run(fetch()), asyncio.run(fetch())] == [b"page a"] * 2


@pytest.mark.parametrize(
    ("reply", "kind", "passing"),
    [
        (Reply(404), Failure.GONE, False),
        (Reply(403), Failure.BLOCKED, False),
        (Reply(200, "<title>Just a moment...</title>"), Failure.BLOCKED, False),
        (Reply(503, headers={"cf-mitigated": "challenge"}), Failure.BLOCKED, False),
        (Reply(500), Failure.SERVER_ERROR, True),
        (Reply(400), Failure.BAD_REPLY, False),
        (Reply(302), Failure.BAD_REPLY, False),
        (Reply(304), Failure.BAD_REPLY, False),
        (Reply(hang_up=True), Failure.UNREACHABLE, True),
        (Reply(200, [b"half"], {"Content-Length": "99"}), Failure.UNREACHABLE, True),
        (Reply(200, [b"<h1>Kettle</h1><del>$30</del>"], reset=True), Failure.UNREACHABLE, True),
        (Reply(200, [b"<h1>Kettle</h1><p>$12"]), Failure.UNREACHABLE, True),
        (Reply(200, gzip.compress(b"page" * 99)[:-9], GZIP), Failure.BAD_REPLY, True),
        (Reply(302, headers={"Location": "/x"}), Failure.TOO_MANY_REDIRECTS, False),
        (Reply(302, headers={"Location": "file:///x"}), Failure.BAD_URL, False),
        (Reply(302, headers={"Location": "http://[x/"}), Failure.BAD_URL, False),
        (Reply(302, headers={"Location": "http://a][@"}), Failure.BAD_URL, False),
        (Reply(302, headers={"Location": "http://xn--/"}), Failure.NO_SUCH_HOST, False),
        (Reply(302, headers={"Location": "/\xff"}), Failure.GONE, False),
        (Reply(200, itertools.repeat(bytes(MIB))), Failure.TOO_LARGE, False),
        (Reply(200, gzip.compress(bytes(MIB)) * 999, GZIP), Failure.TOO_LARGE, False),
        (Reply(200, [b""], {"Content-Length": str(11 * MIB)}), Failure.TOO_LARGE, False),
    ],
)
async def test_each_way_of_failing_is_told_apart(web, shop, reply, kind, passing):
    error = await failure(web, shop.serve("/x", reply))
    assert (error.kind, error.transient) == (kind, passing), error.reason


async def test_a_dripping_reply_is_cut_off(web, shop):
    error = await failure(web, shop.page("/x", drip()), limits=Limits(MIB, 0.2))
    assert (error.kind, error.transient) == (Failure.TIMED_OUT, True)


async def test_a_robots_txt_that_never_ends_does_not_hang_the_crawl(web, shop, monkeypatch):
    monkeypatch.setattr(client, "ROBOTS_LIMITS", Limits(MIB, 0.2))
    shop.robots(drip())
    assert (await failure(web, shop.url("/a"))).kind is Failure.TIMED_OUT
    assert shop.paths == ["/robots.txt"]


async def test_a_dead_site_and_an_unknown_name_differ(web, shop):
    shop.close()
    assert (await failure(web, shop.url("/a"))).kind is Failure.UNREACHABLE
    assert (await failure(web, "http://nobody.example/")).kind is Failure.NO_SUCH_HOST


@pytest.mark.parametrize(
    "url",
    ["", "shop.example", "http://", "http://a..b/", "http://a:0x/", "http://a\0b/", "http://[:]/"],
)
async def test_a_bad_url_is_refused(web, url):
    assert (await failure(web, url)).kind is Failure.BAD_URL


@pytest.mark.parametrize(
    "reply",
    [
        Reply(200, gzip.compress("café".encode()) + b"<!-- cached -->", GZIP),
        Reply(200, "café", GZIP),
        Reply(200, zlib.compress("café".encode()), {"Content-Encoding": "deflate"}),
        Reply(200, "café", {"Content-Security-Policy": "x" * 20_000}),
    ],
)
async def test_an_odd_reply_is_still_read(web, shop, reply):
    assert (await web.get(shop.serve("/x", reply))).body == "café".encode()


async def test_cookies_last_for_one_chain_of_redirects_so_no_page_sets_anothers_currency(web, shop):
    welcome = Reply(302, headers={"Location": "/x", "Set-Cookie": "currency=EUR; Path=/"})
    await web.get(shop.serve("/x", lambda r: Reply() if "cookie" in r.headers else welcome))
    await web.get(shop.url("/a"))
    assert [r.headers.get("cookie") for r in shop.requests[1:]] == [None, "currency=EUR", None]


async def test_robots_txt_is_obeyed_on_every_hop(web, shop, names):
    other = names.site("other.example")
    other.robots("User-agent: *\nDisallow: /private")
    error = await failure(web, shop.redirect("/x", other.url("/private")))
    assert (error.kind, other.paths) == (Failure.DISALLOWED, ["/robots.txt"])


async def test_a_5xx_robots_txt_forbids_all_and_is_asked_for_once(web, shop):
    shop.robots("User-agent: *\nAllow: /", status=500)
    errors = await asyncio.gather(*(failure(web, shop.url("/a")) for _ in range(5)))
    assert {(error.kind, error.transient) for error in errors} == {(Failure.UNREACHABLE, True)}
    assert shop.paths == ["/robots.txt"]


@pytest.mark.parametrize(
    "reply",
    [
        Reply(403, "User-agent: *\nDisallow: /"),
        Reply(302, headers={"Location": "/robots.txt"}),
        Reply(200, itertools.repeat(b"# filler\n" * 9999)),
    ],
)
async def test_a_robots_txt_that_is_unavailable_or_endless_forbids_nothing(web, shop, reply):
    shop.serve("/robots.txt", reply)
    assert (await web.get(shop.url("/a"))).body == b"page a"


async def test_linkedin_is_never_requested_even_by_redirect(make_web, shop, names):
    stand_in = names.site("linkedin.com", "lnkd.in")
    async with make_web(allow_hosts=("127.0.0.1", "lnkd.in")) as web:
        for url in ("http://lnkd.in/x", shop.redirect("/x", "http://WWW.LinkedIn.com./company/a")):
            assert (await failure(web, url)).kind is Failure.DISALLOWED
        with pytest.raises(FetchError, match="LinkedIn"):
            await web.fetch_raw("http://linkedin.com/")
    assert (stand_in.requests, set(names.lookups)) == ([], {"shop.example"})


@pytest.mark.parametrize("offline", [True, False])
async def test_the_guard_refuses_loopback_by_name_literal_or_redirect(
    make_web, shop, names, offline
):
    inner = names.site("inner.example")
    targets = [inner.url(), f"http://127.0.0.1:{inner.port}/", shop.redirect("/x", inner.url())]
    async with make_web(allow_hosts=("shop.example",), offline=offline) as web:
        for url in targets:
            error = await failure(web, url)
            assert error.kind is Failure.REFUSED_ADDRESS
            assert "PRICETRAIL_ALLOW_HOSTS" in error.reason
    assert (inner.requests, shop.hits("/x")) == ([], 1)


async def test_offline_no_name_is_looked_up(make_web, shop):
    async with make_web(resolver=None) as web:
        assert "PRICETRAIL_OFFLINE" in (await failure(web, shop.url("/a"))).reason
        assert (await web.get(f"http://localhost:{shop.port}/a")).body == b"page a"


async def test_through_a_proxy_each_target_is_checked_first(make_web, shop, names):
    proxy, inner = names.site(), names.site("inner.example")
    proxy.page(shop.url("/a"), "by proxy")
    proxy.redirect(shop.url("/x"), inner.url())
    address = f"http://user:secret@127.0.0.1:{proxy.port}"
    async with make_web(proxy=address, allow_hosts=("shop.example",)) as web:
        assert (await web.get(shop.url("/a"))).body == b"by proxy"
        assert (await failure(web, shop.url("/x"))).kind is Failure.REFUSED_ADDRESS
        assert proxy.paths == [shop.url(path) for path in ("/robots.txt", "/a", "/x")]
        assert "proxy-authorization" in proxy.requests[0].headers
        proxy.close()
        reason = (await failure(web, shop.url("/a"))).reason
    assert "PRICETRAIL_PROXY" in reason
    assert "secret" not in reason
    assert shop.requests == inner.requests == []


async def test_a_proxy_that_refuses_our_password_is_not_taken_for_the_site(make_web, shop, names):
    proxy = names.site()
    proxy.fallback = Reply(407)
    async with make_web(proxy=proxy.origin) as web:
        error = await failure(web, shop.url("/a"))
    assert (error.kind, error.transient) == (Failure.UNREACHABLE, True)
    assert "PRICETRAIL_PROXY" in error.reason
    assert proxy.paths == [shop.url("/robots.txt")]


async def test_a_proxy_whose_name_is_unknown_is_not_taken_for_the_site(make_web, shop):
    async with make_web(proxy="http://user:secret@proxy.example") as web:
        error = await failure(web, shop.url("/a"))
        assert (await failure(web, "http://nobody.example/")).kind is Failure.NO_SUCH_HOST
    assert (error.kind, error.transient) == (Failure.UNREACHABLE, True)
    assert "PRICETRAIL_PROXY" in error.reason


async def test_a_raw_fetch_follows_nothing_and_keeps_our_name(web, shop):
    url = shop.redirect("/x", "/a")
    response = await web.fetch_raw(url, method="POST", headers={"user-agent": "Other"}, body=b"q")
    [request] = shop.requests
    assert (response.status, request.method, request.body) == (301, "POST", b"q")
    assert request.headers["user-agent"].startswith("Pricetrail/")


@pytest.mark.parametrize(
    "body", [b"<p>$129</p>\n", b"<html><p>$129</p></html> 0.2 s", b"https://shop.example/a"]
)
async def test_a_whole_reply_needs_no_stated_length(web, shop, body):
    assert (await web.get(shop.serve("/x", Reply(body=[body])))).body == body


async def test_a_low_limit_on_open_files_is_raised(make_web, request):
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    request.addfinalizer(lambda: resource.setrlimit(resource.RLIMIT_NOFILE, before))
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, before[1]))
    async with make_web():
        assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] >= 1024
