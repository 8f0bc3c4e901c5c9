"""The dashboard and its JSON API, as one ASGI application."""

from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from pipeline_defs.config.settings import Settings
from pipeline_defs.dashboard.access import require_token
from pipeline_defs.dashboard.api import (
    alerts,
    changes,
    companies,
    comparison,
    corrections,
    exports,
    items,
    operations,
    sites,
)
from pipeline_defs.dashboard.api import scheduler as steering
from pipeline_defs.dashboard.backend import Backend
from pipeline_defs.dashboard.guard import Guard
from pipeline_defs.dashboard.notices import remember_form
from pipeline_defs.dashboard.pages import alerts as alert_pages
from pipeline_defs.dashboard.pages import attention, downloads, overview, reference, session, sheets
from pipeline_defs.dashboard.pages import changes as change_pages
from pipeline_defs.dashboard.pages import companies as company_pages
from pipeline_defs.dashboard.pages import comparison as comparison_pages
from pipeline_defs.dashboard.pages import corrections as correction_pages
from pipeline_defs.dashboard.pages import items as item_pages
from pipeline_defs.dashboard.pages import sites as site_pages
from pipeline_defs.dashboard.problems import Problem, handle_problems
from pipeline_defs.db.database import Database
from pipeline_defs.upkeep.scheduler import Scheduler

_REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "The request was refused, and nothing was changed."}
}


def create_app(settings: Settings, db: Database, scheduler: Scheduler, host: str) -> FastAPI:
    """`host` is the address that the server will listen on."""
    require_token(settings, host)
    app = FastAPI(
        title="Pricetrail",
        version=version("pricetrail"),
        summary="A daily, evidenced history of what companies charge.",
        # FastAPI's own pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.backend = Backend(settings, db, scheduler)
    # Only for the OpenAPI document: the guard does the checking.
    bearer = Depends(HTTPBearer(auto_error=False, description="PRICETRAIL_TOKEN, if it is set."))
    for module in (
        steering,
        items,
        corrections,
        changes,
        companies,
        comparison,
        alerts,
        exports,
        operations,
        sites,
    ):
        app.include_router(module.router, responses=_REFUSALS, dependencies=[bearer])
    for module in (
        overview,
        item_pages,
        correction_pages,
        change_pages,
        company_pages,
        comparison_pages,
        attention,
        alert_pages,
        downloads,
        reference,
        site_pages,
    ):
        app.include_router(
            module.router, include_in_schema=False, dependencies=[Depends(remember_form)]
        )
    for module in (session, sheets):  # Neither a password nor a file is a form to remember.
        app.include_router(module.router, include_in_schema=False)
    owners = ("pipeline_defs.dashboard", "pipeline_defs.reporting.report")
    app.mount("/static", StaticFiles(packages=[(owner, "static") for owner in owners]))
    handle_problems(app)
    app.add_middleware(Guard)
    return app
