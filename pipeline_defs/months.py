"""Month keys such as `2026-08`, and the ways people write them."""

import calendar
import re
from datetime import date

from pipeline_defs.errors import InputError


def month_key(day: date) -> str:
    return f"{day.year:04d}-{day.month:02d}"


def parse_month(text: str, today: date) -> str:
    """The key of a month given in a setting or on the command line."""
    wanted = text.strip().lower()
    if re.fullmatch(r"\d{4}-(0[1-9]|1[0-2])", wanted):
        return wanted
    for number in range(1, 13):
        if wanted in (calendar.month_name[number].lower(), calendar.month_abbr[number].lower()):
            year = today.year + (today.month + 1 - number) // 12
            return month_key(date(year, number, 1))
    raise InputError(f"{text!r} is not a month. Write it like aug, August or 2026-08.")
