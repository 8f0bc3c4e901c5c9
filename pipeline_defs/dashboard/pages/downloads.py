"""The page of downloads."""

from fastapi import APIRouter, Request, Response

from pipeline_defs.dashboard.api import exports as api
from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.queries.companies import company_names
from pipeline_defs.dashboard.rendering import render
from pipeline_defs.reporting.exports.kinds import ExportFormat, ExportKind

router = APIRouter()

_CONTENTS = {
    ExportKind.COMPARISON: "Each company's entry and top plan per month, in one currency.",
    ExportKind.PRICES: "Each offer's latest price, with its method and evidence.",
    ExportKind.CHANGES: "Every confirmed change, with the old and the new amount.",
    ExportKind.HISTORY: "Every price ever read. It can be large.",
    ExportKind.LINKS: "Each link from your sheets, with its outcome.",
    ExportKind.COMPANIES: "Each company, with its website.",
    ExportKind.ITEMS: "The pages that are checked, and how their last check ended.",
    ExportKind.PAGES: "Every page found, and why any was left out.",
    ExportKind.RUNS: "Each round of checks, with its totals.",
}
_FORMATS = {ExportFormat.XLSX: "Excel", ExportFormat.CSV: "CSV", ExportFormat.JSONL: "JSON lines"}


@router.get("/downloads")
def downloads(request: Request, backend: Served) -> Response:
    return render(
        request,
        "downloads.html",
        contents=_CONTENTS,
        formats=_FORMATS,
        names=[(name, name) for name in backend.db.transact(company_names)],
        sources=api.list_sources(backend).items,
    )
