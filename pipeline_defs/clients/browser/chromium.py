"""Finds the machine's Chrome, Chromium or Edge, and starts it with no network of its own.

PRICETRAIL_BROWSER names the program. It runs in its sandbox or not at all, unless
PRICETRAIL_BROWSER_SANDBOX is false.
"""

import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline_defs.config.settings import Settings

if TYPE_CHECKING:
    from playwright import async_api

_MAC_APPS = ("Google Chrome", "Chromium", "Microsoft Edge")
_PROGRAMS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "microsoft-edge",
    "microsoft-edge-stable",
    # A service's PATH is often shorter than a person's.
    "/opt/google/chrome/chrome",
    "/opt/microsoft/msedge/msedge",
    "/snap/bin/chromium",
    *(f"/Applications/{app}.app/Contents/MacOS/{app}" for app in _MAC_APPS),
    *(f"~/Applications/{app}.app/Contents/MacOS/{app}" for app in _MAC_APPS),
)
DISABLED_FEATURES = (
    # Every new context would load the address bar's pop-ups and start a spare process, which
    # takes more CPU time than a small page does.
    "InitialWebUI",
    "PreloadTopChromeWebUI",
    "SpareRendererForSitePerProcess",
    "WebUIOmniboxAimPopup",
    "WebUIOmniboxFullPopup",
    "WebUIOmniboxPopup",
    "WebUIReloadButton",
    # Playwright's own list, since Chromium uses only the last one that it is given.
    "AimEnabled",
    "AvoidCorsURLLoaderRestartOnRedirect",
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    "DestroyProfileOnBrowserClose",
    "HttpsFirstBalancedModeAutoEnable",
    "HttpsUpgrades",
    "LensOverlay",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PaintHolding",
    "PreconnectToSearch",
    "SuppressFullscreenFromUnfocusedView",
    "TcpPortRandomizationWin",
    "ThirdPartyStoragePartitioning",
    "msEdgeUpdateLaunchServicesPreferredVersion",
    "msForceBrowserSignIn",
)
_FLAGS = (
    "--host-resolver-rules=MAP * ^NOTFOUND",  # It covers numeric addresses too.
    # After a name that is not found, Chromium tests the DNS with a look-up of its own, past the
    # rule above. A proxy that is not found gives another error, and no such test.
    "--proxy-server=http://nowhere.invalid",
    "--proxy-bypass-list=<-loopback>",
    # WebRTC's UDP is the one traffic that does not pass the resolver.
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    f"--disable-features={','.join(DISABLED_FEATURES)}",
    "--js-flags=--max-old-space-size=512",
)
# The rest of the environment holds keys and passwords.
_INHERITED = ("PATH", "HOME", "TMPDIR", "LANG", "LD_LIBRARY_PATH", "SYSTEMROOT")
_OR_WITHOUT = "or set PRICETRAIL_BROWSER_SANDBOX=false to run sites' scripts without one."


class BrowserUnavailableError(Exception):
    """No page can be rendered on this machine. The message says why, and how to fix it."""


def find_chromium(settings: Settings) -> str:
    """The browser's program. Raises BrowserUnavailableError if there is none."""
    found = (shutil.which(Path(program).expanduser()) for program in _PROGRAMS)
    program = settings.browser or next(filter(None, found), None)
    if program is None:
        raise BrowserUnavailableError(
            "No browser was found. Install Chrome, Chromium or Edge, "
            "or set PRICETRAIL_BROWSER to its program."
        )
    return str(program)


@asynccontextmanager
async def started_chromium(settings: Settings) -> AsyncIterator["async_api.Browser"]:
    """Raises BrowserUnavailableError if it cannot be started as the settings ask."""
    program = find_chromium(settings)
    if settings.browser_sandbox and os.geteuid() == 0:
        raise BrowserUnavailableError(
            f"The browser has no sandbox as root. Run Pricetrail as another user, {_OR_WITHOUT}"
        )
    from playwright.async_api import Error, async_playwright

    async with async_playwright() as playwright:
        try:
            chromium = await playwright.chromium.launch(
                executable_path=program,
                args=_FLAGS,
                chromium_sandbox=settings.browser_sandbox,
                env={name: os.environ[name] for name in _INHERITED if name in os.environ},
            )
        except Error as error:
            raise BrowserUnavailableError(_why_not_started(program, error)) from error
        try:
            yield chromium
        finally:
            await chromium.close()


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]


def _why_not_started(program: str, error: Exception) -> str:
    # This becomes an item's reason, which viewers see, so it leaves out the program's folder.
    name = Path(program).name
    # The error quotes the command line too, where the word is part of a flag.
    complaints = (line for line in str(error).lower().splitlines() if "<launching>" not in line)
    if any("sandbox" in line or "namespace" in line for line in complaints):
        return (
            f"This system gives {name} no sandbox. Allow it user namespaces "
            f"(see docs/user/crawling.md), {_OR_WITHOUT}"
        )
    cause = first_line(error).replace(program, name)
    return f"{name} does not start ({cause}). Check PRICETRAIL_BROWSER."
