"""A site that may be a company's, and the kinds of evidence for and against that."""

from dataclasses import dataclass
from enum import StrEnum

from pipeline_defs.db.tables.companies import LeadSource
from pipeline_defs.links.sites import site_of


class Clue(StrEnum):
    """A kind of evidence. The values are stored."""

    LINKEDIN_PAGE = "linkedin_page"  # The site links to the LinkedIn company in the row.
    WIKIDATA = "wikidata"  # Wikidata gives the site for that LinkedIn company.
    JOB = "job"  # The site lists the row's job.
    COMMON_JOB = "common_job"  # The same, for a title that many firms list.
    SLUG_IS_NAME = "slug_is_name"  # The site's LinkedIn slug is the company's name.
    SLUG_LIKE_NAME = "slug_like_name"  # Its slug lengthens or shortens the name.
    NAME = "name"  # The site calls itself by the name.
    PART_OF_NAME = "part_of_name"  # It uses a short form, or has the name only in its address.
    UNREAD = "unread"  # It could not be read, and so cannot be ruled out.
    MENTION = "mention"  # It has a tie to the LinkedIn company, but may be another firm's.
    OTHER_PAGE = "other_page"  # Its LinkedIn company is not the one in the row.


@dataclass(frozen=True)
class Tip:
    """An address that a source proposes, before anything was fetched."""

    url: str
    source: LeadSource
    place_id: str | None = None
    wikidata_slug: str | None = None  # The LinkedIn company that Wikidata gives it for.


@dataclass(frozen=True)
class Lead:
    url: str  # The home page, as the site itself gave it.
    title: str | None
    source: LeadSource
    place_id: str | None
    linkedin_slug: str | None
    clues: frozenset[Clue]
    evidence: str  # The clues in words.

    @property
    def site(self) -> str:
        return site_of(self.url)
