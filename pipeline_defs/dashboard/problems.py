"""Turns each kind of failure into one message: as JSON, as a page, or above the form at fault."""

from http import HTTPStatus

import sqlalchemy as sa
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from pipeline_defs.dashboard.backend import backend_of
from pipeline_defs.dashboard.notices import Notice, go_back
from pipeline_defs.dashboard.queries.records import Record
from pipeline_defs.dashboard.rendering import render
from pipeline_defs.errors import InputError, PricetrailError
from pipeline_defs.logs import get_logger, redact

log = get_logger(__name__)

_MACHINE_PATHS = ("/api/", "/openapi.json", "/healthz", "/metrics")


class Problem(Record):
    detail: str
    """What went wrong, and what to do about it."""


def wants_json(request: Request) -> bool:
    return bool(request.scope["path"].startswith(_MACHINE_PATHS))


def problem_response(request: Request, status: HTTPStatus, message: str) -> Response:
    if wants_json(request):
        return JSONResponse(Problem(detail=message).model_dump(), status)
    return render(request, "problem.html", status=status, title=status.phrase, message=message)


def handle_problems(app: FastAPI) -> None:
    for kind in (PricetrailError, RequestValidationError, HTTPException, sa.exc.OperationalError):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> Response:
    status, message = _explain(error)
    message = redact(message, backend_of(request).settings.secrets())
    if request.method == "POST" and "referer" in request.headers and not wants_json(request):
        return go_back(request, Notice(message, is_error=True))
    response = problem_response(request, status, message)
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    return response


def _explain(error: Exception) -> tuple[HTTPStatus, str]:
    match error:
        case InputError():
            return HTTPStatus.BAD_REQUEST, str(error)
        case PricetrailError():
            return HTTPStatus.SERVICE_UNAVAILABLE, str(error)
        case RequestValidationError():
            faults = [f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors()]
            return HTTPStatus.UNPROCESSABLE_ENTITY, " ".join(faults)
        case HTTPException(detail="Not Found"):
            return HTTPStatus.NOT_FOUND, "There is nothing at this address."
        case HTTPException():
            return HTTPStatus(error.status_code), error.detail
    log.warning("the database cannot be reached", error=str(error).partition("\n")[0])
    message = "The database cannot be reached. Run `pricetrail doctor` to see why."
    return HTTPStatus.SERVICE_UNAVAILABLE, message
