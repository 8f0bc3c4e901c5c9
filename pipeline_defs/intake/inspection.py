"""What the pipeline would make of one spreadsheet, worked out with no database."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

from pipeline_defs.clients.sheets.grid import Spreadsheet
from pipeline_defs.intake.config import Source
from pipeline_defs.intake.reading import Reading
from pipeline_defs.intake.tabs import Calendar, TabMonths
from pipeline_defs.links.linkedin import Classification


@dataclass(frozen=True, slots=True)
class InspectedLink:
    """A link at its first sighting, with the first that any of its rows says of its company."""

    url: str
    identity: str
    classification: Classification
    company_hint: str | None
    company: str | None
    website: str | None
    tab: str | None
    row: int


@dataclass(frozen=True)
class Inspection:
    links: Sequence[InspectedLink]
    notices: Sequence[str]


def inspect_source(source: Source, sheet: Spreadsheet, calendar: Calendar) -> Inspection:
    reading = Reading(source, sheet, calendar, TabMonths())
    sightings: dict[str, list[tuple[str, InspectedLink]]] = {}
    without_link: dict[str, None] = {}
    for tab in reading.tabs(reading.months):
        for row in tab.rows:
            if not row.links and (name := row.company or row.website or row.pricing_page):
                without_link[name] = None
            for link in row.links:
                seen = InspectedLink(
                    url=link.url,
                    identity=link.identity,
                    classification=link.classification,
                    company_hint=link.company_hint,
                    company=row.company,
                    website=row.website,
                    tab=tab.name or None,
                    row=row.number,
                )
                sightings.setdefault(link.identity, []).append((tab.month, seen))
    if without_link:
        first = ", ".join(map(repr, islice(without_link, 3)))
        count = f"{len(without_link):,}, such as {first}"
        reading.notices.append(f"companies in rows with no link, which a run reads too: {count}")
    elif not sightings:
        reading.notices.append("no LinkedIn link was found")
    return Inspection([_merged(seen) for seen in sightings.values()], reading.notices)


def _merged(sightings: list[tuple[str, InspectedLink]]) -> InspectedLink:
    links = [link for _, link in sorted(sightings, key=lambda sighting: sighting[0])]
    return replace(
        links[0],
        company_hint=next((link.company_hint for link in links if link.company_hint), None),
        company=next((link.company for link in links if link.company), None),
        website=next((link.website for link in links if link.website), None),
    )
