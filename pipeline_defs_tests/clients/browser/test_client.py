"""In real Chromium. The forbidden site is a second stand-in, left off the allow list."""

import re
import socket

import pytest

from pipeline_defs.clients.browser.client import Timeouts
from pipeline_defs.clients.web.response import Failure, FetchError
from testkit.stand_ins.sites import Site

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest.fixture
def forbidden():
    with Site() as site:
        yield site


@pytest.fixture
def render(site, browser):
    async def render(script, body=""):
        """The page, once the script has called `done` with its result."""
        prelude = "const done = text => document.body.append('DONE' + ':' + text);"
        url = site.page("/page", f"<body>{body}<script type=module>{prelude}{script}</script>")
        return await browser.render(await browser._web.get(url), lambda it: "DONE:" in it.html)

    return render


async def test_requests_keep_their_bodies_cookies_and_redirects(site, render):
    site.page("/session", "", headers={"Set-Cookie": "cart=7"})
    site.redirect("/old", "/api", status=307)
    site.page("/api", "24.00")
    before = site.hits("/page")
    rendered = await render(
        """await fetch('/session');
        const reply = await fetch('/old', {method: 'POST', body: 'sku=é'});
        setTimeout(async () => done(await reply.text()), 600)""",
        body='<img src="/photo.png">',
    )
    assert "DONE:24.00" in rendered.html
    [sent] = [request for request in site.requests if request.path == "/api"]
    assert (sent.body.decode(), sent.headers["cookie"]) == ("sku=é", "cart=7")
    assert "obeys robots.txt" in sent.headers["user-agent"]
    assert (site.hits("/page") - before, site.hits("/photo.png")) == (1, 0)


async def test_nothing_reaches_a_host_that_is_not_allowed(site, forbidden, render):
    host = "127.0.0.1"
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(("127.0.0.1", 0))
        url, raw = f"http://{host}:{forbidden.port}/", f"{host}:{tcp.getsockname()[1]}"
        datagrams = f"{host}:{udp.getsockname()[1]}"
        site.redirect("/away", url)
        worker = f"fetch('{url}').catch(() => postMessage(0))"
        site.page("/worker.js", worker, content_type="text/javascript")
        rendered = await render(
            f"""
            navigator.sendBeacon('{url}');
            window.open('{url}');
            const peer = new RTCPeerConnection({{iceServers: [{{urls: 'stun:{datagrams}'}},
                {{urls: 'turn:{raw}?transport=tcp', username: 'a', credential: 'b'}}]}});
            peer.createDataChannel('a');
            await peer.setLocalDescription();
            const tries = await Promise.allSettled([
                fetch('{url}', {{mode: 'no-cors'}}),
                fetch('/away', {{mode: 'no-cors'}}),
                fetch('/private'),
                import('{url}module.js'),
                new WebTransport('https://{datagrams}').ready,
                new Promise((_, no) => new WebSocket('ws://{raw}').onerror = no),
                new Promise((_, no) => new Worker('/worker.js').onmessage = no),
            ]);
            setTimeout(() => done(tries.filter(it => it.status == 'rejected').length), 500)""",
            body=f'<iframe src="{url}"></iframe><link rel=preconnect href="http://{raw}">'
            f'<link rel=prefetch href="{url}"><script src="{url}"></script>',
        )
        assert "DONE:7" in rendered.html
        assert (forbidden.requests, site.hits("/private")) == ([], 0)
        for listener, take in ((tcp, tcp.accept), (udp, lambda: udp.recv(1))):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                take()


async def test_chromium_reaches_nothing_itself_and_has_no_cause_to_probe_the_dns(
    browser, forbidden
):
    async with await (await browser._running()).new_page() as page:
        with pytest.raises(Exception, match="ERR_PROXY_CONNECTION_FAILED"):
            await page.goto(forbidden.url())
    assert forbidden.requests == []


async def test_what_playwright_disables_stays_disabled(browser):
    cdp = await (await browser._running()).new_browser_cdp_session()
    command = (await cdp.send("SystemInfo.getInfo"))["commandLine"]
    playwrights, *_, heeded = re.findall(r"--disable-features=(\S+)", command)
    assert set(playwrights.split(",")) < set(heeded.split(","))


async def test_a_page_may_move_on_to_an_allowed_one(site, render):
    site.redirect("/next", "/last")
    site.page("/last", "DONE:")
    assert (await render("location = '/next'")).url == site.url("/last")


async def test_a_page_that_moves_on_to_a_forbidden_one_fails(site, forbidden, render):
    site.redirect("/next", forbidden.url())
    with pytest.raises(FetchError) as raised:
        await render("location = '/next'")
    assert (raised.value.kind, forbidden.requests) == (Failure.REFUSED_ADDRESS, [])


async def test_a_script_that_never_ends_is_cut_off_and_harms_no_later_page(
    browser, render, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(browser, "_timeouts", Timeouts(total_secs=1.5))
        with pytest.raises(FetchError, match="did not end"):
            await render("while (true);")
    assert "DONE:1" in (await render("done(1)")).html


async def test_a_chromium_that_died_is_started_again(browser, render):
    await (await browser._running()).close()
    assert "DONE:2" in (await render("done(2)")).html
