"""Renders a report as HTML: one file that needs nothing else, or the part that a page embeds."""

from functools import cache
from importlib.resources import files

import jinja2
from markupsafe import Markup

from pipeline_defs.reporting.report.contents import MOST_UNREAD, Report, Topic
from pipeline_defs.reporting.wording import counted, day, one_line, price_tag


def render_file(report: Report, dashboard_url: str | None) -> str:
    """Without the dashboard's address, it links only to the companies' own pages."""
    style = (files(__package__) / "static" / "report.css").read_text(encoding="utf-8")
    article = render_article(report, dashboard_url)
    template = _templates().get_template("file.html")
    return template.render(report=report, style=Markup(style), article=article)


def render_article(report: Report, dashboard_url: str | None) -> Markup:
    """It needs `report.css`. Inside the dashboard, `dashboard_url` is empty."""
    template = _templates().get_template("article.html")
    return Markup(template.render(report=report, dashboard_url=dashboard_url))


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(counted=counted, day=day, one_line=one_line)
    templates.globals.update(Topic=Topic, MOST_UNREAD=MOST_UNREAD, price_tag=price_tag)
    return templates
