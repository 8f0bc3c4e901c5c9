"""Judges whether a site is a company's: collects clues from it, and weighs them against rivals.

A source suggests a URL. Once the site is read, it is a lead with clues. A wrong website is far
worse than asking the user, so a lead is accepted only if it is strong and has no close rival.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from pipeline_defs.companies.guesses import CompanyQuery, word_runs
from pipeline_defs.companies.home_page import is_common_job
from pipeline_defs.companies.names import name_key, title_parts
from pipeline_defs.db.tables.companies import LeadMatch, LeadSource, WebsiteStatus
from pipeline_defs.links.sites import site_of
from pipeline_defs.links.urls import host_of

# A firm links to itself, and perhaps to a parent. More is an investor's or an agency's list.
_MAX_OWN_PAGES = 3

NO_LEAD = "No site was found for this name."
# How far a lead's weight must be ahead of its best rival, or of zero.
_MARGIN = 5
_MAX_SITES_NAMED = 5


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
class Suggestion:
    """A URL that a source proposes, before anything is fetched."""

    url: str
    source: LeadSource
    place_id: str | None = None
    wikidata_slug: str | None = None  # The LinkedIn company that Wikidata gives it for.


@dataclass(frozen=True)
class Lead:
    """A site that may be the company's, and the evidence for and against that."""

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


_ExplainedClue = tuple[Clue, str]


@dataclass(frozen=True)
class SiteFacts:
    """What a suggested site's pages showed."""

    url: str
    title: str | None = None
    name: str | None = None
    linkedin_slugs: Sequence[str] = ()
    listed_job: str | None = None  # One of the company's jobs.
    job_page: str | None = None
    read_error: str | None = None


def gather_evidence(query: CompanyQuery, suggestion: Suggestion, site: SiteFacts) -> Lead:
    name = name_clue(query, site)
    # Without the name, a link or a job may be on the site of the recruiter who placed the ad.
    is_named = name is not None or not query.names
    slug, pages = _linkedin_clues(query, suggestion, site, is_named)
    found = [*([name] if name else []), *pages]
    if name and site.listed_job:
        found.append(_job_clue(site.listed_job, site.job_page))
    is_plausible = found or suggestion.source in (LeadSource.NAMESAKE, LeadSource.MODEL)
    if site.read_error and is_plausible:
        found.append((Clue.UNREAD, f"It could not be read. {site.read_error}"))
    clues = frozenset(clue for clue, _ in found)
    evidence = " ".join(sentence for _, sentence in found)
    return Lead(site.url, site.title, suggestion.source, suggestion.place_id, slug, clues, evidence)


def name_clue(query: CompanyQuery, site: SiteFacts) -> _ExplainedClue | None:
    texts = [site.name or "", *title_parts(site.title)]
    for clue, keys in ((Clue.NAME, query.full_keys), (Clue.PART_OF_NAME, query.short_keys)):
        for text in texts:
            if not keys.isdisjoint(word_runs(text)):
                return clue, f"It calls itself “{text}”."
    if not query.full_keys.isdisjoint(word_runs(host_of(site.url))):
        return Clue.PART_OF_NAME, "Its address has the company's name."
    return None


def _linkedin_clues(
    query: CompanyQuery, suggestion: Suggestion, site: SiteFacts, is_named: bool
) -> tuple[str | None, list[_ExplainedClue]]:
    """The site's own LinkedIn slug, and its clues. The site's links outrank Wikidata."""
    slugs, says, proof = list(site.linkedin_slugs), "It links to", Clue.LINKEDIN_PAGE
    if len(slugs) > _MAX_OWN_PAGES:
        ours = [slug for slug in slugs if slug in query.slugs or query.resembles(slug)]
        among = [f"{says} {_page(slug)}, among many other companies." for slug in ours[:1]]
        return None, [(Clue.MENTION, sentence) for sentence in among]
    if suggestion.wikidata_slug and not slugs:
        if not (is_named or site.read_error):  # The domain may have changed hands since.
            caveat = (
                f"Wikidata gives it for {_page(suggestion.wikidata_slug)}, but it has another name."
            )
            return None, [(Clue.MENTION, caveat)]
        slugs, says, proof = [suggestion.wikidata_slug], "Wikidata gives it for", Clue.WIKIDATA
    if not slugs:
        return None, []
    # The row's own first, then the one most like the name.
    slug = max(
        slugs,
        key=lambda s: (s in query.slugs, name_key(s) in query.full_keys, query.resembles(s)),
    )
    link = f"{says} {_page(slug)}"
    if slug in query.slugs and (is_named or slug in query.own_slugs):
        return slug, [(proof, f"{link}, the row's company link.")]
    if slug in query.slugs:
        caveat = f"{link}, the row's company link, but has another name: it may be a recruiter's."
        return slug, [(Clue.MENTION, caveat)]
    # A company's number cannot be compared with a slug without asking LinkedIn.
    expected = next((each for each in query.slugs if not each.isdecimal()), None)
    if query.own_slugs and not slug.isdecimal() and (is_named or query.resembles(slug)):
        return slug, [(Clue.OTHER_PAGE, f"{link}, not {_page(query.own_slugs[0])}.")]
    if not expected and _is_the_name(query, site, slug):
        return slug, [(Clue.SLUG_IS_NAME, f"{link}, which is the company's name.")]
    if query.resembles(slug):
        return slug, [(Clue.SLUG_LIKE_NAME, f"{link}, which is like the company's name.")]
    return slug, []


def _is_the_name(query: CompanyQuery, site: SiteFacts, slug: str) -> bool:
    """Whether the slug is the company's name on LinkedIn, which its job links spell out."""
    key = name_key(slug)
    if key in query.short_keys:  # Only a site that uses the full name is no mere namesake.
        name = name_clue(query, site)
        return name is not None and name[0] is Clue.NAME
    return key in (set(map(name_key, query.own_hints)) or query.full_keys)


def _job_clue(job: str, url: str | None) -> _ExplainedClue:
    listed = f"It lists the job “{job.replace('-', ' ')}” at {url}"
    if is_common_job(job):
        return Clue.COMMON_JOB, f"{listed}, but many firms list that title."
    return Clue.JOB, f"{listed}."


def _page(slug: str) -> str:
    return f"linkedin.com/company/{slug}"


_WEIGHTS = {
    # Proof: it ties the site to the row, and so outweighs all that a namesake can show.
    Clue.LINKEDIN_PAGE: 20,
    Clue.WIKIDATA: 10,
    Clue.JOB: 9,
    # A namesake can show these. None is enough alone, nor against a site that has the name.
    Clue.SLUG_IS_NAME: 4,
    Clue.COMMON_JOB: 3,
    Clue.NAME: 2,
    Clue.PART_OF_NAME: 1,
    Clue.SLUG_LIKE_NAME: 1,
    Clue.UNREAD: 1,
    Clue.MENTION: 1,
    # It outweighs a job, but leaves the lead for a person to see, since slugs get renamed.
    Clue.OTHER_PAGE: -9,
}


@dataclass(frozen=True)
class WebsiteVerdict:
    status: WebsiteStatus
    reason: str
    leads: list[Lead]  # Those not rejected, the best first.

    @property
    def accepted(self) -> Lead | None:
        is_accepted = self.status in (WebsiteStatus.CONFIRMED, WebsiteStatus.MATCHED_BY_NAME)
        return self.leads[0] if is_accepted else None


def weigh(leads: Iterable[Lead]) -> WebsiteVerdict:
    """Accepts a lead, asks for review or finds none. In a tie the earlier lead ranks first."""
    ranked = sorted((lead for lead in leads if lead.clues), key=_weight, reverse=True)
    if not ranked:
        return WebsiteVerdict(WebsiteStatus.NOT_FOUND, NO_LEAD, [])
    best, *others = ranked
    # Sites that share a LinkedIn page are one firm's, such as its sites for two countries.
    rivals = [
        lead
        for lead in others
        if _weight(best) - _weight(lead) < _MARGIN
        and not (best.linkedin_slug and lead.linkedin_slug == best.linkedin_slug)
    ]
    match = match_of(best)
    if match is LeadMatch.WEAK:
        reason = f"No site shows that it is this company's; it may be {_sites(ranked)}."
        return WebsiteVerdict(WebsiteStatus.NEEDS_REVIEW, reason, ranked)
    if rivals:
        reason = f"{best.site} fits best, but it may also be {_sites(rivals)}."
        return WebsiteVerdict(WebsiteStatus.NEEDS_REVIEW, reason, ranked)
    status = WebsiteStatus.MATCHED_BY_NAME if match is LeadMatch.NAME else WebsiteStatus.CONFIRMED
    return WebsiteVerdict(status, f"{best.site}: {best.evidence}", ranked)


def match_of(lead: Lead) -> LeadMatch:
    """How the lead would be accepted if it had no rival."""
    if _weight(lead) < _MARGIN:
        return LeadMatch.WEAK
    if lead.clues & {Clue.LINKEDIN_PAGE, Clue.WIKIDATA}:
        return LeadMatch.LINKEDIN
    return LeadMatch.JOB if Clue.JOB in lead.clues else LeadMatch.NAME


def _weight(lead: Lead) -> int:
    return sum(_WEIGHTS[clue] for clue in lead.clues)


def _sites(leads: list[Lead]) -> str:
    return ", ".join(lead.site for lead in leads[:_MAX_SITES_NAMED])
