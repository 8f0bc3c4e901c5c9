"""The page of downloads."""

from fastapi import APIRouter, Request, Response

from pipeline_defs.dashboard.api import exports as api
from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.rendering import render
from pipeline_defs.reporting.exports.kinds import ExportFormat, ExportKind

router = APIRouter()

_CONTENTS = {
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
    sources = api.list_sources(backend).items
    return render(request, "downloads.html", contents=_CONTENTS, formats=_FORMATS, sources=sources)
