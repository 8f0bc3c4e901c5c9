"""Loads the spreadsheets that are configured in GOOGLE_SHEETS_URLS and the SHEETS_CONFIG file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import yaml
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from pipeline_defs.clients.sheets.locations import google_id, locate
from pipeline_defs.config.settings import Settings
from pipeline_defs.intake.headers import ColumnRole
from pipeline_defs.intake.tabs import TabMonths
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.runtime.redaction import source_label


@dataclass(frozen=True)
class Source:
    """A spreadsheet and its options. `columns` gives each role a header's name or a letter."""

    location: str = field(repr=False)
    year: int | None = None
    columns: Mapping[ColumnRole, str] = field(default_factory=dict)
    write_back: bool = False
    chosen_months: Mapping[str, str] = field(default_factory=dict)  # By tab, from the dashboard.
    earlier_months: TabMonths = field(default_factory=TabMonths)  # From the last read.

    @property
    def label(self) -> str:
        return source_label(self.location)


_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class _ConfigEntry(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    url: _Text = Field(validation_alias=AliasChoices("url", "path"))
    year: int | None = Field(default=None, ge=2000, le=2099)
    columns: dict[ColumnRole, _Text] = {}
    write_back: bool = False


def configured_sources(settings: Settings) -> list[Source]:
    """A source that is in both settings is listed once, with the file's options."""
    try:
        listed = [Source(locate(sheet)) for sheet in settings.google_sheets_urls]
    except InputError as error:
        raise InputError(f"GOOGLE_SHEETS_URLS is wrong: {error}") from error
    described = _load_config_file(settings.sheets_config) if settings.sheets_config else []
    return list({source.location: source for source in listed + described}.values())


def named_sources(settings: Settings, sheets: Sequence[str]) -> list[Source]:
    """The sources that a user named, each with its options if it is configured too."""
    configured = {source.location: source for source in configured_sources(settings)}
    locations = dict.fromkeys(locate(sheet) for sheet in sheets)
    return [configured.get(location, Source(location)) for location in locations]


def _load_config_file(path: Path) -> list[Source]:
    where = f"SHEETS_CONFIG ({path})"
    try:
        document = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise InputError(f"{where} cannot be opened ({error.strerror}).") from error
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise InputError(f"{where} is not valid YAML{place}. Correct it.") from error
    if isinstance(document, dict) and document.keys() == {"sources"}:
        document = document["sources"]
    if not isinstance(document, list | None):
        raise InputError(f"{where} must hold `sources:`, a list of entries with a url or a path.")
    sources = []
    for number, entry in enumerate(document or [], start=1):
        try:
            sources.append(_parse_entry(entry, path.parent))
        except InputError as error:
            raise InputError(f"{where}, source {number}: {error}") from error
    return sources


def _parse_entry(written: object, folder: Path) -> Source:
    try:
        entry = _ConfigEntry.model_validate(
            written if isinstance(written, dict) else {"url": written}
        )
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(str(part) for part in problem["loc"] if part != "[key]")
        raise InputError(
            f"`{key}` is wrong ({problem['msg']}). "
            "A source takes url or path, year, columns and write_back."
        ) from error
    location = locate(entry.url, folder)
    if entry.write_back and not google_id(location):
        raise InputError("write_back is for Google Sheets. For a file, use `pricetrail export`.")
    return Source(location, entry.year, entry.columns, entry.write_back)
