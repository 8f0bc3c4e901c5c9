"""Dagster's real UI, with no code location, served as `up` and `serve webserver` serve it."""

import json
import socket
from contextlib import ExitStack
from pathlib import Path

import dagster as dg
import pytest
import requests
from pydantic import SecretStr
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from pipeline_defs.cli.http import serve_dashboard, serve_ui
from pipeline_defs.clients.dagster_api import DagsterApi, DagsterUnavailableError
from pipeline_defs.orchestration.internals import webserver_app
from pipeline_defs.orchestration.storage import open_instance

OTHER = "https://other.example"
LINK = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "document"}
TOKEN, VIEW_TOKEN = "the-owner's-jetón-1234", "the-viewers-token-1234"


@dg.job
def empty():
    pass


@pytest.fixture
def instance(settings):
    with open_instance(settings, for_ui=True) as opened:
        yield opened


@pytest.fixture
def serve(settings, db, instance):
    """Gives the addresses of Dagster's UI and, if asked, the dashboard."""
    workspace = Path("workspace.yaml").absolute()
    workspace.write_text("load_from: []")

    def start(server, *arguments, **changes):
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        server(stack, settings.model_copy(update=changes), db, *arguments, listener)
        return f"http://127.0.0.1:{listener.getsockname()[1]}"

    with ExitStack() as stack:
        start.ui = lambda **changes: start(serve_ui, webserver_app(instance, workspace), **changes)
        yield start


def websocket_status(url, headers):
    """101 once Dagster itself has answered. `Host` is only a header: the socket leads to `url`."""
    headers, address = dict(headers), url.removeprefix("http://")
    with socket.create_connection(("127.0.0.1", int(address.partition(":")[2]))) as sock:
        target = f"ws://{headers.pop('Host', address)}/graphql"
        try:
            options = {"subprotocols": ["graphql-ws"], "additional_headers": headers}
            with connect(target, sock=sock, **options) as websocket:
                websocket.send(json.dumps({"type": "connection_init"}))
                assert json.loads(websocket.recv())["type"] == "connection_ack"
                return 101
        except InvalidStatus as refusal:
            return refusal.response.status_code


def test_no_other_website_can_steer_dagster(serve, instance):
    url, run_id = serve.ui(), empty.execute_in_process(instance=instance).run_id
    delete = {"query": f'mutation {{ deleteRun(runId: "{run_id}") {{ __typename }} }}'}
    strangers = [
        {"Origin": OTHER},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "other.example", "Origin": "http://other.example"},
        LINK,
    ]
    for headers in strangers:
        replies = [
            requests.post(f"{url}/graphql", json=delete, headers=headers),
            requests.post(f"{url}/report_asset_materialization/pages", headers=headers),
            requests.get(f"{url}/graphql", params=delete, headers=headers),
        ]
        assert [reply.status_code for reply in replies] == [403] * 3, headers
        assert websocket_status(url, headers) == 403, headers
    # An image's request over plain HTTP names no origin.
    assert requests.get(f"{url}/graphql", params=delete).status_code == 403
    assert requests.get(url, headers={"Host": "other.example"}).status_code == 403
    assert instance.get_run_by_id(run_id)

    page = requests.get(f"{url}/runs/{run_id}", headers=LINK)
    assert (page.status_code, page.headers["X-Frame-Options"]) == (200, "DENY")
    assert websocket_status(url, {"Origin": url}) == 101
    assert requests.post(f"{url}/graphql", json=delete, headers={"Origin": url}).ok
    assert instance.get_run_by_id(run_id) is None


def test_only_the_owners_token_or_session_opens_it(serve):
    tokens = {"token": SecretStr(TOKEN), "view_token": SecretStr(VIEW_TOKEN)}
    url = serve.ui(dagster_public_url="https://dagster.example", **tokens)
    dashboard = serve(serve_dashboard, **tokens)

    def statuses(headers):
        reply = requests.post(f"{url}/graphql", json={"query": "{ version }"}, headers=headers)
        return reply.status_code, websocket_status(url, headers)

    def signed_in(password):
        reply = requests.post(f"{dashboard}/sign-in", {"password": password}, allow_redirects=False)
        return {"Cookie": reply.headers["Set-Cookie"].partition(";")[0]}

    owner = signed_in(TOKEN)
    assert statuses({}) == statuses({"Authorization": "Bearer wrong"}) == (401, 403)
    assert statuses({"Authorization": f"Bearer {VIEW_TOKEN}"}) == (403, 403)
    assert statuses(signed_in(VIEW_TOKEN)) == (403, 403)
    assert statuses(owner) == statuses(owner | {"Host": "dagster.example"}) == (200, 101)
    assert statuses(owner | {"Origin": OTHER}) == (403, 403)
    assert statuses(owner | {"Host": "other.example"}) == (403, 403)
    requests.post(f"{dashboard}/sign-out", headers=owner)
    assert statuses(owner) == (401, 403)

    assert requests.get(f"{url}/server_info").ok
    assert requests.get(url, auth=(b"", TOKEN.encode())).ok
    # Dagster's own answer, which shows that the client got past the guard.
    with pytest.raises(DagsterUnavailableError, match="refused"):
        DagsterApi(url, token=TOKEN).schedule("daily_extraction")
