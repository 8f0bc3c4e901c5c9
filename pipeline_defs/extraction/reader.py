"""The one entry point: a parsed page in, its offers out."""

from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.markup.json_ld import read_json_ld
from pipeline_defs.extraction.markup.meta import read_meta
from pipeline_defs.extraction.markup.microdata import read_microdata
from pipeline_defs.extraction.offers import PageOutcome, Reading


def read_page(document: Document) -> Reading:
    """Read the prices on a page, or say why there are none."""
    for source in (read_json_ld, read_microdata, read_meta):
        for product in source(document):
            if product.offers:
                return Reading(
                    outcome=PageOutcome.PRICED, offers=product.offers, title=document.title
                )
    return Reading(
        outcome=PageOutcome.NO_PRICE, title=document.title, reason="The page shows no price."
    )
