"""The pages that sign a browser in and out, where PRICETRAIL_TOKEN is set."""

from http import HTTPStatus

from fastapi import APIRouter, Response

from pipeline_defs.dashboard.web.access import end_session, start_session, tokens_of
from pipeline_defs.dashboard.web.context import Context
from pipeline_defs.dashboard.web.pages import FromForm, go_to, render

# Not a PageRouter, which would send a refused form's password back in a cookie.
pages = APIRouter(include_in_schema=False)


@pages.get("/sign-in")
def sign_in_page(ctx: Context) -> Response:
    if ctx.request.state.role:
        return go_to("/")
    return render(ctx, "sign_in.html", then="/", refused=False)


@pages.post("/sign-in")
def sign_in(ctx: Context, password: FromForm[str] = "", then: FromForm[str] = "/") -> Response:
    settings, db = ctx.settings, ctx.db
    if settings.token is None:
        return go_to(then)
    role = ctx.backend.passwords.check(ctx.request, settings, password)
    if role is None:
        return render(ctx, "sign_in.html", status=HTTPStatus.FORBIDDEN, then=then, refused=True)
    _end_session(ctx)
    ctx.request.session["id"] = db.transact(start_session, tokens_of(settings)[role], db.now())
    return go_to(then)


@pages.post("/sign-out")
def sign_out(ctx: Context) -> Response:
    _end_session(ctx)
    return go_to("/sign-in")


def _end_session(ctx: Context) -> None:
    if ctx.settings.token and "id" in ctx.request.session:
        ctx.db.transact(end_session, ctx.request.session["id"], ctx.settings)
        ctx.request.session.clear()
