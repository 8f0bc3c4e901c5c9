"""Turns each kind of failure into one message: as JSON, as a page, or above the form at fault."""

from collections import defaultdict
from collections.abc import Mapping
from http import HTTPStatus

import sqlalchemy as sa
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from pipeline_defs.dashboard.access import SECURITY_HEADERS, Role
from pipeline_defs.dashboard.backend import backend_of
from pipeline_defs.dashboard.notices import Notice, go_back
from pipeline_defs.dashboard.queries.records import Record
from pipeline_defs.dashboard.rendering import render
from pipeline_defs.runtime.errors import InputError, PricetrailError
from pipeline_defs.runtime.logs import get_logger
from pipeline_defs.runtime.redaction import redact

log = get_logger(__name__)

_MACHINE_PATHS = ("/api/", "/openapi.json", "/healthz", "/metrics")
# Down; read-only, as a standby is; and with every connection of ours in use.
DATABASE_TROUBLE = (sa.exc.OperationalError, sa.exc.InternalError, sa.exc.TimeoutError)
_NOTHING_HERE = "There is nothing at this address."
_TITLES = {HTTPStatus.NOT_FOUND: "No such page", HTTPStatus.UNPROCESSABLE_ENTITY: "Wrong address"}
_NOT_AN_OBJECT = "The body must be a JSON object, with `Content-Type: application/json`."


class Problem(Record):
    detail: str
    """What went wrong, and what to do about it."""


def wants_json(request: Request) -> bool:
    return bool(request.scope["path"].startswith(_MACHINE_PATHS))


def problem_response(
    request: Request, status: HTTPStatus, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    if wants_json(request):
        return JSONResponse(Problem(detail=message).model_dump(), status, headers)
    title = _TITLES.get(status, status.phrase)
    page = render(request, "problem.html", status=status, title=title, message=message)
    page.headers.update(headers or {})
    return page


def handle_problems(app: FastAPI) -> None:
    for kind in (PricetrailError, RequestValidationError, HTTPException, *DATABASE_TROUBLE):
        app.add_exception_handler(kind, _answer)
    app.add_exception_handler(Exception, _apologize)


async def _answer(request: Request, error: Exception) -> Response:
    status, message = explain(error)
    if request.method == "GET" and not wants_json(request):
        status, message = _wrong_address(error) or (status, message)
    # Masking a viewer's own input would confirm a guess at a secret.
    if not (isinstance(error, InputError) and request.state.role is Role.VIEWER):
        message = redact(message, backend_of(request).settings.secrets())
    if request.method == "POST" and "referer" in request.headers and not wants_json(request):
        return go_back(request, Notice(message, is_error=True))
    headers = error.headers if isinstance(error, HTTPException) else None
    return problem_response(request, status, message, headers)


async def _apologize(request: Request, error: Exception) -> Response:
    """Starlette calls it from outside the guard, and then has the traceback logged."""
    message = "Pricetrail has a fault of its own here. Its log has the details."
    return problem_response(request, HTTPStatus.INTERNAL_SERVER_ERROR, message, SECURITY_HEADERS)


def explain(error: Exception) -> tuple[HTTPStatus, str]:
    match error:
        case InputError():
            return HTTPStatus.BAD_REQUEST, str(error)
        case PricetrailError():
            return HTTPStatus.SERVICE_UNAVAILABLE, str(error)
        case RequestValidationError():
            return HTTPStatus.UNPROCESSABLE_ENTITY, _name_faults(error)
        case HTTPException(detail="Not Found"):
            return HTTPStatus.NOT_FOUND, _NOTHING_HERE
        case HTTPException():
            return HTTPStatus(error.status_code), error.detail
    log.warning("the database cannot be used", error=str(error).partition("\n")[0])
    message = "The database cannot be used at present. Run `pricetrail doctor` to see why."
    return HTTPStatus.SERVICE_UNAVAILABLE, message


def _wrong_address(error: Exception) -> tuple[HTTPStatus, str] | None:
    """For a person who followed a bad link, and has no use for a parameter's type."""
    match error:
        case RequestValidationError() if error.errors()[0]["loc"][0] == "query":
            names = dict.fromkeys(f"`{fault['loc'][:2][-1]}`" for fault in error.errors())
            message = f"This page cannot use what the address gives for {' and '.join(names)}."
            return HTTPStatus.UNPROCESSABLE_ENTITY, message
        case RequestValidationError() | HTTPException(status_code=HTTPStatus.METHOD_NOT_ALLOWED):
            return HTTPStatus.NOT_FOUND, _NOTHING_HERE
    return None


def _name_faults(error: RequestValidationError) -> str:
    """One sentence a parameter. One that may be of several types has a fault for each."""
    wishes = defaultdict(list)
    for fault in error.errors():
        match fault["loc"]:
            case [_, str(name), *_]:
                wishes[name].append(fault["msg"])
            case _:
                return _NOT_AN_OBJECT
    sentences = [f"{name}: {', or '.join(each)}." for name, each in wishes.items()]
    return " ".join(sentences).replace(", or Input should be", ", or")
