"""The rows that a faultless pipeline would hold at the end, worked out from the story alone."""

from collections import Counter, defaultdict
from collections.abc import Callable
from decimal import Decimal

from benchmarks.faults.story import Company, Page, Story

Ledger = dict[str, Counter[tuple[object, ...]]]


def true_ledger(story: Story, last_day: int, origin: Callable[[Company], str]) -> Ledger:
    ledger: Ledger = defaultdict(Counter)
    for company in story.companies(last_day):
        if story.read_on(company.listed_on) > last_day:
            continue
        news = _enter_links(ledger, story, company, last_day)
        is_tracked = story.tracked_from(company) <= last_day
        ledger["companies"][company.name, f"{origin(company)}/" if is_tracked else None] += 1
        moved: set[int] = set()
        for page in story.pages(company) if is_tracked else ():
            moved |= _enter_history(ledger, story, page, origin(company) + page.path, last_day)
        ledger["alerts"].update((day, company.name, "sent") for day in moved)
        ledger["briefs"].update((day, company.name) for day in news | moved)
    for day in range(last_day + 1):
        tracked = [each for each in story.companies(day) if story.tracked_from(each) <= day]
        ends = [story.is_readable(page, day) for each in tracked for page in story.pages(each)]
        ledger["rounds"][day, "completed", len(ends), ends.count(True), ends.count(False)] += 1
    return ledger


def _enter_links(ledger: Ledger, story: Story, company: Company, last_day: int) -> set[int]:
    """Returns the days that brought a job ad."""
    jobs = {f"job:{job}": story.read_on(day) for job, day in story.jobs(company, last_day)}
    links = jobs | {f"company:{company.slug}": story.read_on(company.listed_on)}
    for identity, day in links.items():
        if day <= last_day:
            ledger["links"][day, identity, company.name] += 1
            ledger["link events"][(identity,)] += 1
    return {day for day in jobs.values() if day <= last_day}


def _enter_history(ledger: Ledger, story: Story, page: Page, url: str, last_day: int) -> set[int]:
    """Returns the days that brought a change."""
    ledger["items"][url, "active"] += 1
    currency = "EUR" if page.is_rates else "GBP"
    before: tuple[Decimal, ...] = ()
    moved = set()
    for day in range(story.tracked_from(page.company), last_day + 1):
        if before and page.company.is_corrected:
            ledger["corrections"][day, url, True] += 1
        if not story.is_readable(page, day):
            continue
        prices = story.prices(page, day)
        ledger["snapshots"].update((day, url, amount, currency) for amount in prices)
        for old, new in zip(before, prices, strict=False):
            if old != new:
                kind = "price_up" if new > old else "price_down"
                ledger["changes"][day, url, kind, old, new] += 1
                ledger["changes alerted"][day, url, new] += 1
                moved.add(day)
        before = prices
    return moved
