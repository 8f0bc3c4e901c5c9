"""Lists the clues that a site gives about whether it is a company's. It weighs none. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from pipeline_defs.companies.careers import is_common_job
from pipeline_defs.companies.home_page import title_parts
from pipeline_defs.companies.leads import Clue, Lead, Tip
from pipeline_defs.companies.names import name_key
from pipeline_defs.companies.wanted import Wanted, word_runs
from pipeline_defs.db.tables.companies import LeadSource

# A firm links to itself, and perhaps to a parent. More is an investor's or an agency's list.
_MOST_OWN_PAGES = 3

_Found = tuple[Clue, str]


@dataclass(frozen=True)
class SiteFacts:
    """What the pages behind a tip showed."""

    url: str
    title: str | None = None
    name: str | None = None
    linkedin_slugs: Sequence[str] = ()
    listed_job: str | None = None  # One of the company's jobs.
    job_page: str | None = None
    why_unread: str | None = None


def gather_evidence(wanted: Wanted, tip: Tip, site: SiteFacts) -> Lead:
    name = name_clue(wanted, site)
    # Without the name, a link or a job may be on the site of the recruiter who placed the ad.
    is_named = name is not None or not wanted.names
    slug, pages = _linkedin_clues(wanted, tip, site, is_named)
    found = [*([name] if name else []), *pages]
    if name and site.listed_job:
        found.append(_job_clue(site.listed_job, site.job_page))
    is_plausible = found or tip.source in (LeadSource.NAMESAKE, LeadSource.MODEL)
    if site.why_unread and is_plausible:
        found.append((Clue.UNREAD, f"It could not be read. {site.why_unread}"))
    clues = frozenset(clue for clue, _ in found)
    evidence = " ".join(sentence for _, sentence in found)
    return Lead(site.url, site.title, tip.source, tip.place_id, slug, clues, evidence)


def name_clue(wanted: Wanted, site: SiteFacts) -> _Found | None:
    texts = [site.name or "", *title_parts(site.title)]
    for clue, keys in ((Clue.NAME, wanted.full_keys), (Clue.PART_OF_NAME, wanted.short_keys)):
        for text in texts:
            if not keys.isdisjoint(word_runs(text)):
                return clue, f"It calls itself “{text}”."
    if not wanted.full_keys.isdisjoint(word_runs(_host(site))):
        return Clue.PART_OF_NAME, "Its address has the company's name."
    return None


def _linkedin_clues(
    wanted: Wanted, tip: Tip, site: SiteFacts, is_named: bool
) -> tuple[str | None, list[_Found]]:
    """The site's own LinkedIn slug, and what that says. Its links outrank Wikidata's word."""
    slugs, says, proof = list(site.linkedin_slugs), "It links to", Clue.LINKEDIN_PAGE
    if len(slugs) > _MOST_OWN_PAGES:
        ours = [slug for slug in slugs if slug in wanted.slugs or wanted.resembles(slug)]
        among = [f"{says} {_page(slug)}, among many other companies." for slug in ours[:1]]
        return None, [(Clue.MENTION, sentence) for sentence in among]
    if tip.wikidata_slug and not slugs:
        if not (is_named or site.why_unread):  # The domain may have changed hands since.
            doubt = f"Wikidata gives it for {_page(tip.wikidata_slug)}, but it has another name."
            return None, [(Clue.MENTION, doubt)]
        slugs, says, proof = [tip.wikidata_slug], "Wikidata gives it for", Clue.WIKIDATA
    if not slugs:
        return None, []
    # The row's own first, then the one most like the name.
    slug = max(
        slugs,
        key=lambda s: (s in wanted.slugs, name_key(s) in wanted.full_keys, wanted.resembles(s)),
    )
    link = f"{says} {_page(slug)}"
    if slug in wanted.slugs and (is_named or slug in wanted.own_slugs):
        return slug, [(proof, f"{link}, the row's company link.")]
    if slug in wanted.slugs:
        doubt = f"{link}, the row's company link, but has another name: it may be a recruiter's."
        return slug, [(Clue.MENTION, doubt)]
    # A company's number cannot be held against a slug without asking LinkedIn.
    expected = next((each for each in wanted.slugs if not each.isdecimal()), None)
    if wanted.own_slugs and not slug.isdecimal() and (is_named or wanted.resembles(slug)):
        return slug, [(Clue.OTHER_PAGE, f"{link}, not {_page(wanted.own_slugs[0])}.")]
    if not expected and _is_the_name(wanted, site, slug):
        return slug, [(Clue.SLUG_IS_NAME, f"{link}, which is the company's name.")]
    if wanted.resembles(slug):
        return slug, [(Clue.SLUG_LIKE_NAME, f"{link}, which is like the company's name.")]
    return slug, []


def _is_the_name(wanted: Wanted, site: SiteFacts, slug: str) -> bool:
    """Whether the slug is the company's name on LinkedIn, which its job links spell out."""
    key = name_key(slug)
    if key in wanted.short_keys:  # Only a site that uses the full name is no mere namesake.
        name = name_clue(wanted, site)
        return name is not None and name[0] is Clue.NAME
    return key in (set(map(name_key, wanted.own_hints)) or wanted.full_keys)


def _job_clue(job: str, url: str | None) -> _Found:
    listed = f"It lists the job “{job.replace('-', ' ')}” at {url}"
    if is_common_job(job):
        return Clue.COMMON_JOB, f"{listed}, but many firms list that title."
    return Clue.JOB, f"{listed}."


def _host(site: SiteFacts) -> str:
    return urlsplit(site.url).hostname or ""


def _page(slug: str) -> str:
    return f"linkedin.com/company/{slug}"
