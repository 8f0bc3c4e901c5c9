"""Signing in and out, where PRICETRAIL_TOKEN is set."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from pipeline_defs.dashboard.access import tokens_of
from pipeline_defs.dashboard.backend import Backend, Served
from pipeline_defs.dashboard.notices import go_to
from pipeline_defs.dashboard.rendering import render
from pipeline_defs.dashboard.sessions import end_session, start_session

router = APIRouter()


@router.get("/sign-in")
def sign_in_form(request: Request) -> Response:
    if request.state.role:
        return go_to("/")
    return render(request, "sign_in.html", then="/", refused=False)


@router.post("/sign-in")
def sign_in(
    request: Request,
    backend: Served,
    password: Annotated[str, Form()] = "",
    then: Annotated[str, Form()] = "/",
) -> Response:
    settings, db = backend.settings, backend.db
    if settings.token is None:
        return go_to(then)
    role = backend.throttle.try_password(request, settings, password)
    if role is None:
        return render(request, "sign_in.html", status=HTTPStatus.FORBIDDEN, then=then, refused=True)
    _end_session(request, backend)
    request.session["id"] = db.transact(start_session, tokens_of(settings)[role], db.now())
    return go_to(then)


@router.post("/sign-out")
def sign_out(request: Request, backend: Served) -> Response:
    _end_session(request, backend)
    return go_to("/sign-in")


def _end_session(request: Request, backend: Backend) -> None:
    if backend.settings.token and "id" in request.session:
        backend.db.transact(end_session, request.session["id"], backend.settings)
        request.session.clear()
