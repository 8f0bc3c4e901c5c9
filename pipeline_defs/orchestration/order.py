"""The assets in the order of the pipeline, and what `pricetrail run` may ask of them.

No Dagster here, so that a command can refuse a wrong order before it pays for that import.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from pipeline_defs.errors import InputError
from pipeline_defs.stages import Stage

INTAKE_ASSETS = ("raw_sheet_rows", "linkedin_links", "classified_queue")

# The asset that drains each stage.
STAGE_ASSETS = {
    Stage.COMPANY: "companies",
    Stage.DEEP_SCAN: "deep_scans",
    Stage.DOMAIN: "domains",
    Stage.DOMAIN_SITEMAP: "sitemaps",
    Stage.SITEMAP_IMPORT: "pages",
    Stage.PAGE_CURATION: "tracked_items",
    Stage.PRICE_CHECK: "price_snapshots",
    Stage.MODEL_READ: "price_snapshots",
    Stage.ALERT: "price_alerts",
    Stage.BRIEF: "company_briefs",
    Stage.SCREENSHOT: "page_screenshots",
}

# Each depends on some that stand before it, and on none after.
PIPELINE_ASSETS = (*INTAKE_ASSETS, *dict.fromkeys(STAGE_ASSETS.values()), "sheet_reports")


@dataclass(frozen=True)
class Order:
    """With no sources, only the assets after intake run."""

    sources: Sequence[str]
    months: Sequence[str]
    until: str
    check_all: bool


def last_asset(name: str | None) -> str:
    if name is not None and name not in PIPELINE_ASSETS:
        raise InputError(f"{name!r} is not an asset. Choose one of {', '.join(PIPELINE_ASSETS)}.")
    return name or PIPELINE_ASSETS[-1]


def assets_until(last: str) -> tuple[str, ...]:
    return PIPELINE_ASSETS[: PIPELINE_ASSETS.index(last) + 1]
