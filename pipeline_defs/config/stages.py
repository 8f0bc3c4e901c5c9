"""The kinds of queued work, in the order in which a link passes through them."""

from enum import StrEnum


class Stage(StrEnum):
    """A kind of work. Its name prefixes its settings. Each comment names its work items' key."""

    COMPANY = "company"  # sheet_entries.id
    DEEP_SCAN = "deep_scan"  # companies.id
    DOMAIN = "domain"  # domains.id
    DOMAIN_SITEMAP = "domain_sitemap"  # domains.id
    SITEMAP_IMPORT = "sitemap_import"  # domains.id
    PAGE_CURATION = "page_curation"  # domains.id
    PRICE_CHECK = "price_check"  # tracked_items.id
    MODEL_READ = "model_read"  # tracked_items.id
    ALERT = "alert"  # price_alerts.id
    BRIEF = "brief"  # companies.id
    SCREENSHOT = "screenshot"  # page_versions.id
