"""Tables of companies, their websites, and the evidence that links the two."""

from enum import StrEnum

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from pipeline_defs.db.tables.base import (
    Text,
    Timestamp,
    flag,
    id_column,
    metadata,
    one_of,
    reference,
)


class DomainStatus(StrEnum):
    PENDING = "pending"
    OK = "ok"
    UNREACHABLE = "unreachable"
    BLOCKED = "blocked"
    DISALLOWED = "disallowed"
    REDIRECTED = "redirected"  # Another name for the site in `redirects_to_id`.
    RETIRED = "retired"  # It is no company's website any more, or its company is archived.


class CompanyState(StrEnum):
    ACTIVE = "active"
    ARCHIVED = "archived"  # By a person, and until a person brings it back.
    UNUSED = "unused"  # Its rows now name others, and it has no prices and nobody's work.
    MERGED = "merged"


class WebsiteStatus(StrEnum):
    """How a company came by its website, or why it has none."""

    GIVEN = "given"
    CHOSEN = "chosen"
    CONFIRMED = "confirmed"
    MATCHED_BY_NAME = "matched_by_name"
    SEARCHING = "searching"
    NEEDS_REVIEW = "needs_review"
    NOT_FOUND = "not_found"


class LeadSource(StrEnum):
    NAMESAKE = "namesake"  # The website of a known company of the same name.
    WIKIDATA = "wikidata"
    GUESS = "guess"
    PLACES = "places"
    MODEL = "model"
    PERSON = "person"


class LeadMatch(StrEnum):
    """What a lead's evidence amounts to, strongest first."""

    LINKEDIN = "linkedin"  # It belongs to the LinkedIn company that the rows name.
    JOB = "job"  # It lists a job that the rows name.
    NAME = "name"  # Enough fits, but a namesake's site could show the same.
    WEAK = "weak"


class Decision(StrEnum):
    CHOSEN = "chosen"
    REJECTED = "rejected"


domains = sa.Table(
    "domains",
    metadata,
    id_column(),
    sa.Column("site", Text, nullable=False, unique=True, comment="Host and port, without www."),
    sa.Column("url", Text, nullable=False, comment="The home page, after its redirects."),
    sa.Column("given_url", Text, comment="The address as it was given, if that had a path."),
    sa.Column("status", one_of(DomainStatus), nullable=False, server_default="pending"),
    sa.Column("reason", Text),
    reference("redirects_to_id", "domains", nullable=True),
    sa.Column("name", Text),
    sa.Column("description", Text),
    sa.Column("language", Text),
    sa.Column("platform", Text),
    sa.Column("social_links", JSONB, nullable=False, server_default="[]"),
    sa.Column("pricing_links", JSONB, nullable=False, server_default="[]"),
    sa.Column("created_at", Timestamp, nullable=False),
    sa.Column("scanned_at", Timestamp),
    comment="One row per website, with what its home page says of it.",
)

companies = sa.Table(
    "companies",
    metadata,
    id_column(),
    sa.Column("name", Text, nullable=False),
    sa.Column(
        "name_key",
        Text,
        nullable=False,
        index=True,
        comment="The name without case, accents, punctuation or legal form.",
    ),
    sa.Column("linkedin_slug", Text),
    reference("domain_id", "domains", nullable=True, unique=True),
    sa.Column("website_status", one_of(WebsiteStatus), nullable=False),
    sa.Column("created_at", Timestamp, nullable=False),
    sa.Column("state", one_of(CompanyState), nullable=False, server_default="active"),
    sa.Column("first_name_key", Text, index=True, comment="Matches a restored row to it."),
    flag("is_added", "By hand."),
    flag("is_renamed", "By hand."),
    sa.Column("groups", ARRAY(Text), nullable=False, server_default="{}"),
    flag("is_regrouped", "By hand."),
    flag("is_own", "The user's own company."),
    sa.Column("currency", Text, comment="What a person says that its bare signs mean."),
    sa.Index("companies_own_idx", "is_own", unique=True, postgresql_where=sa.text("is_own")),
    comment="One row per company that a row or a person ever named. None is deleted.",
)

IS_ACTIVE = companies.c.state == CompanyState.ACTIVE

company_merges = sa.Table(
    "company_merges",
    metadata,
    reference("company_id", "companies", primary_key=True),
    reference("into_id", "companies", index=True),
    reference("domain_id", "domains", nullable=True, comment="The website that it had."),
    sa.Column("website_status", one_of(WebsiteStatus), nullable=False),
    sa.Column("by_person", sa.Boolean, nullable=False, comment="If not, they shared a website."),
    comment="One row per merged company: where it points, and what an undo gives back.",
)

company_sites = sa.Table(
    "company_sites",
    metadata,
    sa.Column("site", Text, primary_key=True),
    reference("company_id", "companies", index=True),
    comment="One row per site that a row ever gave, with the company that it goes back to.",
)

listed_pages = sa.Table(
    "listed_pages",
    metadata,
    reference("company_id", "companies", primary_key=True),
    sa.Column("url", Text, primary_key=True),
    reference("item_id", "tracked_items", ondelete="CASCADE"),
    sa.Column("was_pinned", sa.Boolean, nullable=False, comment="A person had pinned it before."),
    comment="One row per page that is pinned because a Pricing page cell names it.",
)

dismissals = sa.Table(
    "dismissals",
    metadata,
    sa.Column("kind", Text, primary_key=True),
    sa.Column("key", Text, primary_key=True),
    sa.Column("state", Text, nullable=False, comment="The entry returns once this is different."),
    comment="One row per entry of Needs attention that a person has dismissed.",
)

company_mentions = sa.Table(
    "company_mentions",
    metadata,
    sa.Column("link_id", sa.BigInteger, primary_key=True, autoincrement=False),
    reference("company_id", "companies", index=True),
    sa.Column("name", Text, nullable=False),
    sa.Column("name_rank", sa.Integer, nullable=False, comment="The lowest names the company."),
    sa.Column("name_key", Text, index=True),
    sa.Column("linkedin_slug", Text, index=True),
    sa.Column("site", Text, index=True),
    sa.Column("merged_from_id", sa.BigInteger, comment="The merged company that it names."),
    flag("is_stale", "Its row has been edited since, so it is no evidence."),
    comment="One row per sheet entry that names a company, with what it says in comparable form.",
)

deep_scans = sa.Table(
    "deep_scans",
    metadata,
    id_column(),
    reference("company_id", "companies", ondelete="CASCADE", unique=True),
    sa.Column("reason", Text),
    sa.Column("sources", Text, nullable=False, comment="The sources of leads that were set up."),
    sa.Column(
        "awaits_model",
        sa.Boolean,
        nullable=False,
        comment="Only the model is still to be asked.",
    ),
    sa.Column("scanned_at", Timestamp, nullable=False),
    sa.Column("next_scan_at", Timestamp, nullable=False, comment="If it still has no website."),
    comment="One row per search for the website of a company whose rows name none.",
)

website_leads = sa.Table(
    "website_leads",
    metadata,
    id_column(),
    reference("company_id", "companies", ondelete="CASCADE"),
    sa.Column("site", Text, nullable=False),
    sa.Column("url", Text, nullable=False),
    sa.Column("title", Text),
    sa.Column("source", one_of(LeadSource), nullable=False),
    sa.Column("place_id", Text),
    sa.Column("match", one_of(LeadMatch), nullable=False),
    sa.Column("evidence", Text, nullable=False),
    sa.Column("clues", JSONB, nullable=False, server_default="[]", comment="Kinds of evidence."),
    sa.Column("linkedin_slug", Text, comment="Of the site's own LinkedIn page."),
    sa.Column("decision", one_of(Decision), comment="A person's, which no scan overrides."),
    sa.Column("checked_at", Timestamp, nullable=False),
    sa.UniqueConstraint("company_id", "site"),
    comment="One row per site that may be a company's, with what the site itself showed.",
)
