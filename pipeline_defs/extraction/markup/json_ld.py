"""Products in JSON-LD."""

import re

from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.markup.lenient_json import parse_json
from pipeline_defs.extraction.markup.schema_org import SchemaReader
from pipeline_defs.extraction.markup.values import Product
from pipeline_defs.extraction.offers import Method

_MENTIONS_A_PRODUCT = re.compile(r"[Pp]roduct|[Oo]ffer|[Pp]rice")


def read_json_ld(document: Document) -> list[Product]:
    """Each block is parsed alone, so that a broken one costs no other."""
    blocks = [block for block in document.json_ld if _MENTIONS_A_PRODUCT.search(block)]
    roots = [parse_json(block) for block in blocks]
    return SchemaReader(roots, document.locale, Method.JSON_LD).products()
