"""Gets the programs that the tests drive, where the machine lacks them. `make test` runs it.

Postgres and Redis come from conda-forge. Chromium is Debian's for root, as in a container, and
otherwise Playwright's download. Without it, the browser's tests are skipped.
"""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from playwright.sync_api import sync_playwright

from pipeline_defs.clients.browser.chromium import BrowserUnavailableError, find_chromium
from pipeline_defs.config.settings import Settings
from pipeline_defs.db.binaries import find_binaries, install_from_conda_forge
from pipeline_defs.db.server import server_user
from pipeline_defs.runtime.logs import configure_logging

FOLDER = Path(sys.prefix) / "programs"


def search_path():
    """PATH, and then the programs that were installed here."""
    return os.pathsep.join([os.environ["PATH"], *map(str, FOLDER.glob("*/bin"))])


def has_browser():
    with suppress(BrowserUnavailableError):
        return bool(find_chromium(Settings()))
    return False


def succeeds(*command):
    return subprocess.run(command, stdout=subprocess.DEVNULL).returncode == 0


def install_debians_chromium():
    if os.geteuid() == 0 and shutil.which("apt-get"):
        os.environ["DEBIAN_FRONTEND"] = "noninteractive"
        succeeds("apt-get", "update", "-qq")
        succeeds("apt-get", "install", "-qq", "--yes", "--no-install-recommends", "chromium")


def install_playwrights_chromium():
    if not succeeds(sys.executable, "-m", "playwright", "install", "--no-shell", "chromium"):
        return
    with sync_playwright() as playwright:
        program = playwright.chromium.executable_path
    if succeeds(program, "--version"):  # It may need libraries that the machine lacks.
        link = FOLDER / "chromium" / "bin" / "chromium"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(program)
        os.environ["PATH"] = search_path()


def main():
    configure_logging("text", secrets=[])
    os.environ["PATH"] = search_path()
    find_binaries(FOLDER, None, server_user())
    if not shutil.which("redis-server"):
        install_from_conda_forge("redis-server", 8, FOLDER)
    for install in (install_debians_chromium, install_playwrights_chromium):
        if not has_browser():
            install()
    if not has_browser():
        print("No browser could be installed, so the tests that need one are skipped.")


if __name__ == "__main__":
    main()
