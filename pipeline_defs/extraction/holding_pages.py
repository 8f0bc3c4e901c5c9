"""Recognises a holding page: what a site shows at every address while it is closed or broken."""

from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import anywhere, stems
from pipeline_defs.extraction.page_kinds import opening_text

_SHORT_PAGE = 1000
_LONGEST_TITLE = 200


def is_holding_page(document: Document) -> bool:
    """A maintenance notice, a password gate, or a host's placeholder."""
    if anywhere("outages.path").search(document.address.path.lower()):
        return True
    heading = document.first_heading
    titles = (document.title or "", heading.text() if heading is not None else "")
    for title in (" ".join(text[:_LONGEST_TITLE].lower().split()) for text in titles):
        if anywhere("outages.title").search(title) or stems("outages.notice").search(title):
            return True
    text = opening_text(document).lower()
    return len(text) <= _SHORT_PAGE and (
        stems("outages.notice").search(text) is not None or _asks_only_for_a_password(document)
    )


def _asks_only_for_a_password(document: Document) -> bool:
    """A customer's sign-in form asks for a name too."""
    body = document.body
    names = "input[type=email], input[type=text], input:not([type])"
    return body.css_first("input[type=password]") is not None and body.css_first(names) is None
