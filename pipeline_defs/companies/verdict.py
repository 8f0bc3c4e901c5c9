"""Weighs the evidence of a company's leads, and accepts one, asks a person or rejects all. Pure.

A wrong website is far worse than a question, so a lead must both be strong and have no close rival.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from pipeline_defs.companies.leads import Clue, Lead
from pipeline_defs.db.tables.companies import LeadMatch, WebsiteStatus

NO_LEAD = "No site was found for this name."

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
# How far a lead must be ahead of its best rival, or of zero.
_MARGIN = 5
_MAX_SITES_NAMED = 5


@dataclass(frozen=True)
class Verdict:
    status: WebsiteStatus
    reason: str
    leads: list[Lead]  # Those not rejected, the best first.

    @property
    def accepted(self) -> Lead | None:
        is_accepted = self.status in (WebsiteStatus.CONFIRMED, WebsiteStatus.MATCHED_BY_NAME)
        return self.leads[0] if is_accepted else None


def weigh(leads: Iterable[Lead]) -> Verdict:
    """Of leads that weigh the same, the one that was proposed first is the best."""
    ranked = sorted((lead for lead in leads if lead.clues), key=_weight, reverse=True)
    if not ranked:
        return Verdict(WebsiteStatus.NOT_FOUND, NO_LEAD, [])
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
        return Verdict(WebsiteStatus.NEEDS_REVIEW, reason, ranked)
    if rivals:
        reason = f"{best.site} fits best, but it may also be {_sites(rivals)}."
        return Verdict(WebsiteStatus.NEEDS_REVIEW, reason, ranked)
    status = WebsiteStatus.MATCHED_BY_NAME if match is LeadMatch.NAME else WebsiteStatus.CONFIRMED
    return Verdict(status, f"{best.site}: {best.evidence}", ranked)


def match_of(lead: Lead) -> LeadMatch:
    """What the lead would amount to if it had no rival."""
    if _weight(lead) < _MARGIN:
        return LeadMatch.WEAK
    if lead.clues & {Clue.LINKEDIN_PAGE, Clue.WIKIDATA}:
        return LeadMatch.LINKEDIN
    return LeadMatch.JOB if Clue.JOB in lead.clues else LeadMatch.NAME


def _weight(lead: Lead) -> int:
    return sum(_WEIGHTS[clue] for clue in lead.clues)


def _sites(leads: list[Lead]) -> str:
    return ", ".join(lead.site for lead in leads[:_MAX_SITES_NAMED])
