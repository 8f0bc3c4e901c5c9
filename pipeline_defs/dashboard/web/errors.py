"""Turns an exception into one plain message: as JSON, as a page, or above the form that failed."""

from collections import defaultdict
from http import HTTPStatus

import sqlalchemy as sa
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from pipeline_defs.clients.sheets.grid import SheetError
from pipeline_defs.dashboard.web.access import AccessRole, security_headers
from pipeline_defs.dashboard.web.context import RequestContext
from pipeline_defs.dashboard.web.pages import go_back, render
from pipeline_defs.runtime.errors import InputError, PricetrailError
from pipeline_defs.runtime.logs import get_logger
from pipeline_defs.runtime.redaction import redact

log = get_logger(__name__)

# The database is down; it is read-only, as a standby is; or all of our connections are in use.
DATABASE_ERRORS = (sa.exc.OperationalError, sa.exc.InternalError, sa.exc.TimeoutError)
_JSON_PATHS = ("/api/", "/openapi.json", "/healthz", "/metrics")
_NOTHING_HERE = "There is nothing at this address."
_TITLES = {HTTPStatus.NOT_FOUND: "No such page", HTTPStatus.UNPROCESSABLE_ENTITY: "Wrong address"}


def add_error_handlers(app: FastAPI) -> None:
    for kind in (PricetrailError, RequestValidationError, HTTPException, *DATABASE_ERRORS):
        app.add_exception_handler(kind, _handle_expected)
    app.add_exception_handler(Exception, _handle_unexpected)


def wants_json(request: Request) -> bool:
    return bool(request.scope["path"].startswith(_JSON_PATHS))


def error_response(ctx: RequestContext, error: HTTPException) -> Response:
    status = HTTPStatus(error.status_code)
    if wants_json(ctx.request):
        return JSONResponse({"detail": error.detail}, status, error.headers)
    title = _TITLES.get(status, status.phrase)
    page = render(ctx, "error.html", status=status, title=title, message=error.detail)
    page.headers.update(error.headers or {})
    return page


def explain(error: Exception) -> HTTPException:
    """The status and the message for an expected exception."""
    match error:
        case SheetError():
            return HTTPException(HTTPStatus.BAD_REQUEST, f"The sheet cannot be read: {error}")
        case InputError():
            return HTTPException(HTTPStatus.BAD_REQUEST, str(error))
        case PricetrailError():
            return HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, str(error))
        case RequestValidationError():
            return HTTPException(HTTPStatus.UNPROCESSABLE_ENTITY, _describe_invalid(error))
        case HTTPException(detail="Not Found"):
            return HTTPException(HTTPStatus.NOT_FOUND, _NOTHING_HERE)
        case HTTPException():
            return error
    log.warning("the database cannot be used", error=str(error).partition("\n")[0])
    message = "The database cannot be used at present. Run `pricetrail doctor` to see why."
    return HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, message)


def _handle_expected(request: Request, error: Exception) -> Response:
    ctx, is_page = RequestContext(request), not wants_json(request)
    reply = _explain_bad_link(error) if is_page and request.method == "GET" else explain(error)
    # Masking a viewer's own input would confirm a guess at a secret.
    if not (isinstance(error, InputError) and request.state.role is AccessRole.VIEWER):
        reply.detail = redact(reply.detail, ctx.settings.secrets())
    if is_page and request.method == "POST" and "referer" in request.headers:
        return go_back(ctx, reply.detail, is_error=True)
    return error_response(ctx, reply)


def _handle_unexpected(request: Request, error: Exception) -> Response:
    """Starlette calls this from outside the guard, and then logs the traceback."""
    message = "Pricetrail had an internal error. Its log has the details."
    reply = HTTPException(HTTPStatus.INTERNAL_SERVER_ERROR, message, security_headers())
    return error_response(RequestContext(request), reply)


def _explain_bad_link(error: Exception) -> HTTPException:
    """Like `explain`, for a person in a browser, who has no use for a parameter's type."""
    match error:
        case RequestValidationError() if error.errors()[0]["loc"][0] == "query":
            names = dict.fromkeys(f"`{each['loc'][:2][-1]}`" for each in error.errors())
            message = f"This page cannot use what the address gives for {' and '.join(names)}."
            return HTTPException(HTTPStatus.UNPROCESSABLE_ENTITY, message)
        case RequestValidationError() | HTTPException(status_code=HTTPStatus.METHOD_NOT_ALLOWED):
            return HTTPException(HTTPStatus.NOT_FOUND, _NOTHING_HERE)
    return explain(error)


def _describe_invalid(error: RequestValidationError) -> str:
    """One sentence for each parameter. Pydantic reports one error for each type of a union."""
    messages = defaultdict(list)
    for each in error.errors():
        match each["loc"]:
            case [_, str(name), *_]:
                messages[name].append(each["msg"])
            case _:
                return "The body must be a JSON object, with `Content-Type: application/json`."
    sentences = [f"{name}: {', or '.join(each)}." for name, each in messages.items()]
    return " ".join(sentences).replace(", or Input should be", ", or")
