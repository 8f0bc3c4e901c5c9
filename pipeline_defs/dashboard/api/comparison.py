"""How companies' prices compare, and the settings of a company that steer the comparison."""

from typing import Annotated

from fastapi import APIRouter, Query

from pipeline_defs.companies import controls
from pipeline_defs.dashboard.api.companies import Decided
from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.queries.companies import company_name
from pipeline_defs.dashboard.queries.comparison import ComparisonFilter, sorted_comparison
from pipeline_defs.dashboard.queries.records import Body, Id, Page, page_in
from pipeline_defs.reporting.comparison import ComparisonRow

router = APIRouter(prefix="/api", tags=["Comparison"])


class CompanySettings(Body):
    groups: list[str] | None = None
    """They replace those of its rows. With an empty list, its rows decide again."""
    currency: str | None = None
    """What it means by a sign such as `$`. With null, its pages decide again."""
    is_own: bool | None = None
    """Only one company is our own."""


@router.get("/comparison")
def list_comparison(
    backend: Served, wanted: Annotated[ComparisonFilter, Query()]
) -> Page[ComparisonRow]:
    """One row per company, as in `pricetrail export comparison`."""
    currency = (wanted.currency or backend.settings.currency).upper()
    found = backend.db.transact(sorted_comparison, wanted, currency)
    return page_in([each.row for each in found], wanted)


@router.post("/companies/{company_id}/settings")
def change_company_settings(backend: Served, company_id: Id, new: CompanySettings) -> Decided:
    """Sets a company's groups, its currency, or that it is our own. Omitted fields stay."""
    with backend.db.begin() as conn:
        company_name(conn, company_id)
        if new.groups is not None:
            controls.set_groups(conn, company_id, new.groups, backend.db.now())
        if "currency" in new.model_fields_set:
            controls.set_currency(conn, company_id, new.currency)
        if new.is_own is not None:
            controls.set_own(conn, company_id, new.is_own)
    return Decided(company_id=company_id)
