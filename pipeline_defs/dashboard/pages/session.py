"""Signing in and out, where PRICETRAIL_TOKEN is set."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from pipeline_defs.clock import system_clock
from pipeline_defs.dashboard.access import SESSION_COOKIE, SESSION_LENGTH, token_of
from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.notices import go_to
from pipeline_defs.dashboard.rendering import render

router = APIRouter()


@router.get("/sign-in")
def sign_in_form(request: Request) -> Response:
    if request.state.is_admitted:
        return go_to("/")
    return render(request, "sign_in.html", then="/", refused=False)


@router.post("/sign-in")
def sign_in(
    request: Request,
    backend: Served,
    password: Annotated[str, Form()] = "",
    then: Annotated[str, Form()] = "/",
) -> Response:
    token = token_of(backend.settings)
    if token is None:
        return go_to(then)
    if not backend.throttle.try_password(request, token, password, backend.db.now()):
        return render(request, "sign_in.html", status=HTTPStatus.FORBIDDEN, then=then, refused=True)
    response = go_to(then)
    response.set_cookie(
        SESSION_COOKIE,
        token.new_session(system_clock()),
        max_age=int(SESSION_LENGTH.total_seconds()),
        httponly=True,
        # Behind a proxy that ends TLS, only the browser knows the scheme.
        secure=request.headers.get("origin", "").startswith("https:"),
    )
    return response


@router.post("/sign-out")
def sign_out() -> Response:
    response = go_to("/sign-in")
    response.delete_cookie(SESSION_COOKIE)
    return response
