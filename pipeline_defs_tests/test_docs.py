"""The docs name what exists, and all that exists."""

import re
from pathlib import Path

import pytest
import typer

from pipeline_defs.cli.main import app
from pipeline_defs.settings import Settings
from pipeline_defs.stages import Stage

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXT = "\n".join(page.read_text() for page in PAGES)
SETTINGS = {field.alias for field in Settings.model_fields.values()} - {"STAGES"}
FOR_TESTS = {"PRICETRAIL_REPOSITORIES", "PRICETRAIL_CORPUS", "PRICETRAIL_LIVE_TEST"}


def commands(group=None, prefix=""):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")
        else:
            yield f"{prefix}{name}", command


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_setting_is_documented_and_no_other():
    reference = (ROOT / "docs" / "configuration.md").read_text()
    assert SETTINGS - set(re.findall(r"`([A-Z_]+)`", reference)) == set()
    named = set(re.findall(r"\b(?:PRICETRAIL|GEMINI|GOOGLE|SCHEDULER|CELERY)_[A-Z_]+", TEXT))
    assert named - SETTINGS - FOR_TESTS == set()
    assert all(f"`{stage.name}`" in reference for stage in Stage if stage is not Stage.BRIEF)


def test_every_command_and_option_is_documented_and_no_other():
    reference = (ROOT / "docs" / "commands.md").read_text()
    known = dict(commands())
    assert [name for name in known if f"`pricetrail {name}" not in reference] == []
    options = {
        name: {o for p in known[name].params for o in p.opts if o[:2] == "--"} for name in known
    }
    assert {option for each in options.values() for option in each if option not in TEXT} == set()
    for used in re.findall(r"(?:`|\$ |bin/)pricetrail ([a-z][^`\n#]*)", TEXT):
        name = next((name for name in known if f"{used} ".startswith(f"{name} ")), None)
        assert name or used.strip() in ("inspect", "serve"), used
        assert set(re.findall(r"--[a-z-]+", used)) <= options.get(name, set()), used


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere_and_the_readme_lists_the_page(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    assert page == PAGES[0] or f"(docs/{page.name})" in PAGES[0].read_text()
