"""Assembles the dashboard's pages, its JSON API and the API reference into one application."""

import base64
import hashlib
import re
from importlib.metadata import version

from fastapi import FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.staticfiles import StaticFiles

from pipeline_defs.config.settings import Settings
from pipeline_defs.dashboard.routes import (
    alerts,
    attention,
    changes,
    companies,
    comparison,
    corrections,
    dismissals,
    exports,
    items,
    links,
    offers,
    operations,
    sheets,
    sign_in,
    timeline,
)
from pipeline_defs.dashboard.web.access import require_token, security_headers
from pipeline_defs.dashboard.web.context import Backend
from pipeline_defs.dashboard.web.errors import add_error_handlers
from pipeline_defs.dashboard.web.guards import DashboardGuard
from pipeline_defs.db.database import Database
from pipeline_defs.upkeep.scheduler import Scheduler

_DESCRIPTION = "Amounts are decimal strings, times are UTC, and an unknown value is null."
# The packages whose `static` folders are served. The last one bundles Swagger UI.
_STATIC = ("pipeline_defs.dashboard", "pipeline_defs.reporting.report", "fastapi_offline")


def create_app(settings: Settings, db: Database, scheduler: Scheduler, host: str) -> FastAPI:
    """`host` is the address that the server will listen on."""
    require_token(settings, host)
    app = FastAPI(
        title="Pricetrail",
        version=version("pricetrail"),
        summary="A daily history of what companies charge, with evidence.",
        description=_DESCRIPTION,
        # By default, FastAPI's reference pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.backend = Backend(settings, db, scheduler)
    for module in (
        operations,
        items,
        corrections,
        changes,
        companies,
        links,
        comparison,
        alerts,
        exports,
        attention,
    ):
        app.include_router(module.api)
        app.include_router(module.pages)
    for router in (offers.api, timeline.api, dismissals.pages, sheets.pages, sign_in.pages):
        app.include_router(router)
    app.add_api_route("/docs", _api_reference, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[(package, "static") for package in _STATIC]))
    add_error_handlers(app)
    app.add_middleware(DashboardGuard)
    return app


def _api_reference() -> Response:
    """FastAPI's Swagger UI page. Its policy allows its one inline script, and its inline icons."""
    page = get_swagger_ui_html(
        openapi_url="/openapi.json",
        title="API · Pricetrail",
        swagger_js_url="/static/swagger-ui-bundle.js",
        swagger_css_url="/static/swagger-ui.css",
        swagger_favicon_url="/static/icon.svg",
    )
    [script] = re.findall(rb"<script>(.*?)</script>", page.body, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(script).digest()).decode()
    page.headers.update(security_headers(f"'self' 'sha256-{digest}'", "'self' data:"))
    return page
