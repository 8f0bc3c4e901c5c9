"""Finding and starting the browser. A shell script stands in for one that cannot start."""

import pytest

from pipeline_defs.clients.browser.chromium import (
    BrowserUnavailableError,
    find_chromium,
    started_chromium,
)
from pipeline_defs.config.settings import parse_settings


def failing_program(path, complaint=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\necho "$@" >> "{path}.starts"\necho "{complaint}" >&2\nexit 1\n')
    path.chmod(0o755)
    return path


async def refusal(program, **settings):
    with pytest.raises(BrowserUnavailableError) as raised:
        async with started_chromium(
            parse_settings({"PRICETRAIL_BROWSER": str(program)} | settings)
        ):
            pass
    return str(raised.value)


@pytest.mark.parametrize(
    "place",
    ["bin/microsoft-edge", "Applications/Google Chrome.app/Contents/MacOS/Google Chrome"],
)
def test_a_browser_is_found_where_it_installs_itself(place, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr("os.access", lambda path, _: str(path).startswith(str(tmp_path)))
    with pytest.raises(BrowserUnavailableError, match="Install Chrome, Chromium or Edge"):
        find_chromium(parse_settings({}))
    program = failing_program(tmp_path / place)
    assert find_chromium(parse_settings({})) == str(program)


@pytest.mark.parametrize(
    ("complaint", "advice"),
    [("No usable sandbox!", "PRICETRAIL_BROWSER_SANDBOX=false"), ("No libnss3", "does not start")],
)
async def test_a_failed_start_is_not_repeated_without_the_sandbox(
    complaint, advice, tmp_path, monkeypatch
):
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    assert advice in await refusal(failing_program(tmp_path / "chrome", complaint))
    [start] = (tmp_path / "chrome.starts").read_text().splitlines()
    assert "--no-sandbox" not in start


async def test_root_starts_a_browser_only_when_told_to_go_without_the_sandbox(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("os.geteuid", lambda: 0)
    program, starts = failing_program(tmp_path / "chrome"), tmp_path / "chrome.starts"
    assert "no sandbox as root" in await refusal(program)
    assert not starts.exists()
    reason = await refusal(program, PRICETRAIL_BROWSER_SANDBOX="false")
    assert ("chrome does not start" in reason, str(tmp_path) in reason) == (True, False)
    assert "--no-sandbox" in starts.read_text()
