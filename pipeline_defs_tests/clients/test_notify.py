import json

import pytest

from pipeline_defs.clients.notify import NotifyError, notification_targets
from pipeline_defs.settings import Settings
from pipeline_defs_tests.stand_ins.sites import Reply, Site


def delivered(file_format, title, body):
    with Site() as hook:
        hook.fallback = Reply(200)
        url = f"json://127.0.0.1:{hook.port}/?format={file_format}"
        (target,) = notification_targets(Settings(notify_urls=url))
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


def test_urls_are_split_only_where_another_begins():
    urls = "json://127.0.0.1/?to=a,b, json://127.0.0.1/two\njson://127.0.0.1/two,"
    assert [target.number for target in notification_targets(Settings(notify_urls=urls))] == [1, 2]


def test_a_url_that_apprise_does_not_know_is_named_by_its_number_alone(caplog):
    (target,) = notification_targets(Settings(notify_urls="pigeon://hush-token"))
    with pytest.raises(NotifyError, match="URL 1 of PRICETRAIL_NOTIFY_URLS is not one") as raised:
        target.send("title", "body")
    assert "hush-token" not in f"{raised.value} {target} {caplog.text}"
