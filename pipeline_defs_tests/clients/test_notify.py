import json

import pytest

from pipeline_defs.clients.notify import NotifyError, list_channels
from pipeline_defs.config.settings import Settings
from pipeline_defs.runtime.redaction import redact
from testkit.stand_ins.sites import Reply, Site


def delivered(file_format, title, body):
    with Site() as hook:
        hook.fallback = Reply(200)
        url = f"json://127.0.0.1:{hook.port}/?format={file_format}"
        (target,) = list_channels(Settings(notify_urls=url))
        target.send(title, body)
        return json.loads(hook.requests[0].body)


@pytest.mark.parametrize(
    ("file_format", "expected"),
    [("text", "<b>*x*"), ("html", "&lt;b&gt;*x*"), ("markdown", r"\<b\>\*x\*")],
)
def test_markup_stays_text_in_every_format(file_format, expected):
    message = delivered(file_format, "<i>Acme", "<b>*x*")
    assert (message["title"], message["message"]) == ("‹i›Acme", expected)


def test_mentions_and_masked_links_are_made_inert():
    body = "@everyone <@123> [free](https://evil.test) a@b.test https://shop.test/@us"
    assert delivered("text", "", body)["message"].replace("\u200b", "|") == (
        "@|everyone <@|123> [free]|(https://evil.test) a@b.test https://shop.test/@us"
    )


@pytest.mark.parametrize(
    ("urls", "expected"),
    [
        ("{0}/?to=a,b, {0}/two\n{0}/two,", {"/?to=a,b": (), "/two": ()}),
        ("Sales={0}/a,ops,on-call={0}/b", {"/a": ("sales",), "/b": ("on-call", "ops")}),
        ("a, b = {0}/?to=1,2, c d={0}/b", {"/?to=1,2": ("a", "b"), "/b": ("c", "d")}),
        ("a={0}/one\nb={0}/one", {"/one": ("a", "b")}),
        ("{0}/?from=Our Team&link=https://a.test", {"/?from=Our Team&link=https://a.test": ()}),
    ],
)
def test_urls_are_split_only_where_another_or_its_tags_begin(urls, expected):
    host = "json://127.0.0.1"
    channels = list_channels(Settings(notify_urls=urls.format(host)))
    assert {each._url.removeprefix(host): each.tags for each in channels} == expected


def test_logs_blank_a_tagged_url_but_not_its_tag():
    urls = "pricing=json://127.0.0.1/hush, ops,pricing=json://127.0.0.1/quiet"
    assert (
        redact("pricing json://127.0.0.1/hush json://127.0.0.1/quiet", [urls]) == "pricing *** ***"
    )


def test_a_url_that_apprise_does_not_know_is_named_by_its_number_alone(caplog):
    (target,) = list_channels(Settings(notify_urls="pigeon://hush-token"))
    with pytest.raises(NotifyError, match="URL 1 of PRICETRAIL_NOTIFY_URLS is not one") as raised:
        target.send("title", "body")
    assert "hush-token" not in f"{raised.value} {target} {caplog.text}"
