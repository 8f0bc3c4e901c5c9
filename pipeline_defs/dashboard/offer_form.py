"""Reads the form in which a person adds or fixes an offer."""

import re
from decimal import Decimal

from pydantic import ValidationError

from pipeline_defs.dashboard.queries.records import Input
from pipeline_defs.extraction.offers import Billing, Kind, Period
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.tracking.history.records import OfferFields

_AROUND_AN_AMOUNT = " \u00a0$€£¥₹"
# By whether a comma is the decimal mark. "1,299" fits neither: it is 1299 here and 1.299 there.
_SPELLINGS = {
    False: re.compile(r"\d*\.?\d+|\d{1,3}(,\d{3})+\.\d+|\d{1,3}(,\d{3}){2,}"),
    True: re.compile(r"(\d+|\d{1,3}(\.\d{3})+),\d\d?|0,\d+"),
}


class OfferForm(Input):
    """It sends every field, so one that is empty or unticked is cleared."""

    name: str | None = None
    amount: str = ""
    currency: str = ""
    period: Period | None = None
    billed: Billing | None = None
    per_seat: bool = False
    unit: str | None = None
    one_time: bool = False
    kind: Kind

    def offer_fields(self) -> OfferFields:
        read = {"amount": _amount(self.amount), "currency": self.currency.strip().upper() or None}
        try:
            return OfferFields.model_validate(dict(self) | read)
        except ValidationError as error:
            fault = error.errors()[0]
            wish = fault["msg"].removeprefix("Value error, ")
            raise InputError(f"{str(fault['loc'][0]).capitalize()}: {wish}.") from None


def _amount(typed: str) -> Decimal | None:
    if not typed.strip():
        return None
    digits = typed.strip(_AROUND_AN_AMOUNT).replace(" ", "")
    for has_decimal_comma, spelling in _SPELLINGS.items():
        if spelling.fullmatch(digits):
            grouping = "." if has_decimal_comma else ","
            return Decimal(digits.replace(grouping, "").replace(",", "."))
    raise InputError(
        f"{typed[:40]!r} is not clear as an amount. Write it like 1299 or 1299.50, "
        "or leave it empty for a price on request."
    )
