"""A Chromium that reaches loopback only. The suite's own guard cannot see into it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import pytest
from playwright.sync_api import Browser, BrowserType, sync_playwright

from pipeline_defs.clients.browser.chromium import (
    DISABLED_FEATURES,
    BrowserUnavailableError,
    find_chromium,
)
from pipeline_defs.config.settings import Settings

_FLAGS = [
    "--host-resolver-rules=MAP rebound.example 127.0.0.1, MAP * ^NOTFOUND, EXCLUDE 127.0.0.1",
    # A name that is not found makes Chromium test the DNS; a proxy that is not found does not.
    "--proxy-server=http://nowhere.invalid",
    "--proxy-bypass-list=rebound.example",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--disable-software-rasterizer",
    # These two halve the CPU time of loading a page.
    "--single-process",
    f"--disable-features=RenderDocument,{','.join(DISABLED_FEATURES)}",
]


def require_chromium() -> None:
    """Skips the test on a machine with no browser, but never in CI."""
    try:
        find_chromium(Settings())
    except BrowserUnavailableError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


def launch(chromium: BrowserType) -> Browser:
    """It runs as one process, and so can hold only one context."""
    return chromium.launch(executable_path=find_chromium(Settings()), args=_FLAGS)


@contextmanager
def loopback_chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright, launch(playwright.chromium) as browser:
        yield browser
