"""The words and colours for stored states."""

import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import Protocol

from pipeline_defs.clients.sheets.locations import UPLOAD
from pipeline_defs.dashboard.formats import short_url
from pipeline_defs.extraction.offers import Kind
from pipeline_defs.reporting.change_kinds import KIND_STYLES

# States whose own name, with spaces, would not say enough.
_LABELS = {
    "add_on": "Add-on",
    "deep_scan": "Website search",
    "domain": "Home page",
    "domain_sitemap": "Sitemap search",
    "job": "Job ad",
    "json_ld": "JSON-LD",
    "meta": "Meta tags",
    "model": "Gemini",
    "needs_js": "Needs a browser",
    "quote_only": "By quote",
    "recipe": "Learned recipe",
    "typed": "Typed by hand",
    "unread": "Without a price",
    "waiting_for_model": "Waiting for Gemini",
}
_TONES = {
    "good": "priced running completed answered sent delivered",
    "warn": """
        paused needs_js needs_review matched_by_name no_company no_website no_pages no_prices
        not_found retrying
    """,
    "bad": "down failed blocked disallowed gone unreachable dead",
}
_TITLE_BREAK = re.compile(r"\s+[|–—·:-]\s+")


class _Terms(Protocol):
    period: str | None
    billed: str | None
    per_seat: bool
    unit: str | None
    one_time: bool


def label(state: str, offer_kind: str | None = None) -> str:
    if style := KIND_STYLES.get(state):
        return style.label_for(offer_kind)
    return _LABELS.get(state) or state.replace("_", " ").capitalize()


def choices(states: Iterable[str], prefix: str = "") -> list[tuple[str, str]]:
    """The values and labels of a select. A plan's words are true of a product too."""
    labels = {state: label(state, Kind.PLAN) for state in states}
    return [(state, prefix + text.lower() if prefix else text) for state, text in labels.items()]


def tone(state: str) -> str:
    if style := KIND_STYLES.get(state):
        return style.tone
    return next((name for name, states in _TONES.items() if state in states.split()), "muted")


def terms(offer: _Terms) -> str:
    """Such as `per seat / month, billed annually`."""
    units = [offer.unit or ("seat" if offer.per_seat else None), offer.period]
    rate = " / ".join(unit for unit in units if unit)
    parts = [rate and f"per {rate}", offer.billed and f"billed {offer.billed}"]
    parts.append("one-time" if offer.one_time else None)
    return ", ".join(part for part in parts if part)


def page_name(title: str | None, url: str, company: str | None) -> str:
    """The page's title without the company's name, which most sites add to every title."""
    parts = _TITLE_BREAK.split(title or "")
    own = [part for part in parts if part.casefold() != (company or "").casefold()]
    return (" – ".join(own) if 0 < len(own) < len(parts) else title) or short_url(url)


def source_name(label: str) -> str:
    return PurePath(label.removeprefix(UPLOAD)).name
