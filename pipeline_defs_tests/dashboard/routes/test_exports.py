import csv
import io
import socket

import openpyxl
from playwright.sync_api import expect

from pipeline_defs_tests.dashboard.browsing import press


def test_downloads_let_go_of_their_connection_when_the_client_hangs_up(call, origin, server, db):
    book = openpyxl.load_workbook(io.BytesIO(call("GET /api/exports/items?format=xlsx").content))
    assert book.worksheets[0].max_row == 15
    with socket.create_connection(("127.0.0.1", int(origin.rpartition(":")[2]))) as client:
        client.sendall(b"GET /api/exports/history HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert client.recv(12) == b"HTTP/1.1 200"
    slots = server.app.state.backend.download_slots
    assert all(slots.acquire(timeout=20) for _ in range(3))
    assert db.engine.pool.checkedout() == 0
    assert call("GET /api/exports/runs").status_code == 429


def test_prices_are_downloaded(page):
    page.goto("/downloads")
    page.get_by_label("Company").select_option("Fernhollow Outfitters")
    expect(page.get_by_role("button", name="Runs as CSV")).to_be_hidden()
    with page.expect_download() as started:
        press(page, "Prices as CSV")
    assert started.value.suggested_filename == "pricetrail-prices-2026-08-04.csv"
    prices = list(csv.DictReader(started.value.path().read_text("utf-8-sig").splitlines()))
    assert {each["company"] for each in prices} == {"Fernhollow Outfitters"}
    assert {each["name"]: each["amount"] for each in prices}["Ember Stove"] == "51.60"
