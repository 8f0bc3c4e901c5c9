"""The docs name everything that users can rely on, and nothing that does not exist."""

import re
from pathlib import Path

import pytest
import typer

from pipeline_defs.cli.main import app
from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.dashboard.app import create_app
from pipeline_defs.orchestration.project import build_definitions

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
TEXT = "\n".join(page.read_text() for page in PAGES)
REFERENCE = (DOCS / "user" / "reference.md").read_text()
SETTINGS = {field.alias for field in Settings.model_fields.values()} - {"STAGES"}
FOR_TESTS = {"PRICETRAIL_REPOSITORIES", "PRICETRAIL_CORPUS", "PRICETRAIL_LIVE_TEST"}
# Paths that the reader of the docs creates.
NOT_IN_THE_REPOSITORY = {"inputs/"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def commands(group=None, prefix=""):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")
        else:
            yield f"{prefix}{name}", command


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def in_repository(path):
    """The docs give a path from the repository's root, or from the package's."""
    return next((p for p in (ROOT / path, ROOT / "pipeline_defs" / path) if p.exists()), None)


def documented_routes():
    """In `POST /api/scheduler/pause`, `/resume`, the second replaces the first's last segment."""
    page = (DOCS / "user" / "api.md").read_text()
    for cell in re.findall(r"^\| (`[A-Z]+ /[^|]+)", page, re.MULTILINE):
        method = path = ""
        for verb, written in re.findall(r"`([A-Z]+ )?(/[^`]+)`", cell):
            method = verb.strip().lower() or method
            is_whole = verb or written.startswith("/api/")
            path = written if is_whole else path.rpartition("/")[0] + written
            yield f"{method} {path}"


def test_every_setting_is_documented_and_no_other():
    assert SETTINGS - set(re.findall(r"`([A-Z_]+)`", REFERENCE)) == set()
    example = (ROOT / ".env.example").read_text()
    assert SETTINGS - set(re.findall(r"^#([A-Z_]+)=", example, re.MULTILINE)) == set()
    named = set(re.findall(r"\b(?:PRICETRAIL|GEMINI|GOOGLE|SCHEDULER|CELERY)_[A-Z_]+", TEXT))
    assert named - SETTINGS - FOR_TESTS == set()
    assert all(f"`{stage.name}`" in REFERENCE for stage in Stage if stage is not Stage.BRIEF)


def test_every_command_and_option_is_documented_and_no_other():
    known = dict(commands())
    assert [name for name in known if f"`pricetrail {name}" not in REFERENCE] == []
    options = {
        name: {o for p in known[name].params for o in p.opts if o[:2] == "--"} for name in known
    }
    assert {o for each in options.values() for o in each if o not in REFERENCE} == set()
    for used in re.findall(r"(?:^|`|bin/)pricetrail ([a-z][^`\n#]*)", TEXT, re.MULTILINE):
        name = next((name for name in known if f"{used} ".startswith(f"{name} ")), None)
        assert name or used.strip() in ("inspect", "serve"), used
        assert set(re.findall(r"--[a-z-]+", used)) <= options.get(name, set()), used


def test_every_route_is_documented_and_no_other():
    paths = create_app(Settings(), None, None, "127.0.0.1").openapi()["paths"]
    served = [re.sub(r"{\w+}", "[^/]+", f"{method} {p}") for p in paths for method in paths[p]]
    documented = list(documented_routes())
    assert [s for s in served if not any(re.fullmatch(s, route) for route in documented)] == []
    assert [route for route in documented if not re.fullmatch("|".join(served), route)] == []


def test_every_asset_check_and_schedule_is_documented():
    definitions = build_definitions(Settings())
    graph = definitions.resolve_asset_graph()
    names = {key.to_user_string() for key in graph.get_all_asset_keys()}
    names |= {key.name for key in graph.asset_check_keys}
    names |= {schedule.name for schedule in definitions.schedules}
    assert {name for name in names if f"`{name}`" not in TEXT} == set()


@each_page
def test_every_link_leads_somewhere_and_the_readme_lists_the_page(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    assert page == README or f"({page.relative_to(ROOT)})" in README.read_text()


@each_page
def test_every_path_exists_and_holds_the_names_that_are_said_to_be_in_it(page):
    text = " ".join(page.read_text().split())
    paths = re.findall(r"(?<=[ `])(?:[a-z_]+/)+(?:\w+\.\w+)?(?=[ `])|(?<=[ `])\w+\.py\b", text)
    assert {path for path in paths if not in_repository(path)} <= NOT_IN_THE_REPOSITORY
    for names, path in re.findall(r"((?:`[\w.]+`(?:,| and| or)? )+)in `([\w/]+\.\w+)`", text):
        words = set(re.findall(r"\w+", in_repository(path).read_text()))
        assert set(re.findall(r"\w+", " ".join(re.findall(r"`(.+?)`", names)))) <= words, path


def test_every_picture_is_used():
    assert [each.name for each in DOCS.rglob("*.png") if f"/{each.name})" not in TEXT] == []


def test_code_and_configuration_refer_only_to_pages_that_exist():
    folders = ("pipeline_defs", "pipeline_defs_tests", "benchmarks", "testkit", "training")
    files = [ROOT / ".env.example", ROOT / "Makefile", *ROOT.glob("*.y*ml")]
    files += [
        f for name in folders for f in (ROOT / name).rglob("*") if f.suffix in (".py", ".html")
    ]
    named = {page for file in files for page in re.findall(r"docs/[\w/-]+\.md", file.read_text())}
    assert {page for page in named if not (ROOT / page).exists()} == set()
