"""Recognises two amounts as one price without and with sales tax."""

from decimal import Decimal

# The standard and common reduced rates of VAT and GST, in per cent.
_RATES = "5 5.5 6 7 7.7 8 8.1 9 9.5 10 12 13 14 15 16 17 18 19 20 21 22 23 24 25 25.5 27"
_FACTORS = tuple(1 + Decimal(rate) / 100 for rate in _RATES.split())
# Each of the two amounts was rounded to a cent.
_ROUNDING = Decimal("0.012")
# Large amounts, as of forints or yen, are rounded to whole units.
_LARGE = 2000


def tax_factor(net: Decimal, gross: Decimal) -> Decimal | None:
    """1.19 for 100 and 119. None where no rate of tax leads from the one to the other."""
    if gross <= net:
        return None
    is_whole = net >= _LARGE and net == int(net) and gross == int(gross)
    rounding = _ROUNDING * 100 if is_whole else _ROUNDING
    return next((factor for factor in _FACTORS if abs(net * factor - gross) <= rounding), None)
