"""Reads a price's terms from the words around it: period, billing, seats, unit and "from"."""

import re
from dataclasses import dataclass

from pipeline_defs.extraction.offers import Billing, Period
from pipeline_defs.extraction.plans.vocabulary import CAPTION, any_of, words

_PER = (
    r"(?:/\s?|(?<!\w)"
    + any_of("per a an each every pro im je par por al ao pr\\.? om i za na в")
    + r"\s)"
)
_MONTH = any_of(
    "month mo mth mnth mon monat mois m[eê]s mese maand mnd månad mån måned mdr? miesiąc mies mc",
    "měsíc kk месяц мес 月 월",
)
_YEAR = any_of("year yr annum jahr an année año ano anno jaar år rok vuosi год 年 년")
_MONTHLY = any_of(
    "monthly month_to_month monatlich\\w* monats(?:abo|zahlung) mtl mensuel\\w* mensual\\w*",
    "mensil\\w+ mensal\\w* maandelijks\\w* miesięczn\\w+ månadsvis månedlig\\w* ежемесячно",
)
_YEARLY = any_of(
    "annual(?:ly)? yearly jährlich\\w* jahres(?:abo|zahlung|vertrag|plan) annuel\\w* anual\\w*",
    "annual(?:e|mente) jaarlijks\\w* roczn\\w+ årsvis årlig\\w* ежегодно",
)
_PAYING = any_of(
    "bill(?:ed|ing) paid pay(?:ing|able|ments?)? charged invoiced commit\\w* contract",
    "\\w*(?:abgerechnet|abrechnung|zahlung|zahlweise) factur\\w+ pay[ée]e?s? paiement engagement",
    "pag\\w+ cobr\\w+ fat+ura\\w+ gefactureerd betal\\w+ betaald faktur\\w+ płatn\\w+ rozlicz\\w+",
)
_SEAT = any_of(
    "users? seats? members? agents? editors? licen[cs]es? persons? employees? teammates? hosts?",
    "developers? contributors? collaborators? creators? admins? technicians? (?:be)?nutzer\\w*",
    "mitarbeiter\\w* lizenz utilisateurs? usu[aá]rios? utente gebruiker användare bruger bruker",
    "użytkownika? personne persona пользователя",
)


def _period(nouns: str, others: str) -> re.Pattern[str]:
    # "per user/month" and "per seat month" both occur.
    return re.compile(rf"(?:{_PER}(?:{_SEAT}\s|1\s)?{nouns}|{others})(?!\w)", re.IGNORECASE)


_PERIODS = {
    Period.MONTH: _period(
        _MONTH, r"/\s?m(?![²2³3]| ?tok)|\bp/?c?m|\bp\.\s?m|(?:^|;)\s?mo(?:nth)?|月額"
    ),
    Period.YEAR: _period(
        _YEAR, r"/\s?y|\bp[./]\s?a|(?:^|;)\s?y(?:ea)?r|\b(?:first|1st) y(?:ea)?r|\bl.ann?o?|年額"
    ),
    Period.WEEK: _period(
        any_of("week wk woche semaine semana settimana vecka uge tydzień"), r"\bweekly|\bp/?w"
    ),
    Period.DAY: _period(any_of("day tag jour d[ií]a giorno dag dzień"), r"\bdaily"),
    Period.HOUR: _period(
        any_of("hour hr h stunde std heure hora ora uur timme godz\\w*"), r"\bhourly"
    ),
}
MONTHLY = words(_MONTHLY)
YEARLY = words(_YEARLY)
_ANY_YEAR = words(_YEARLY, "years? jahr\\w* année año anno jaar (?:12|twelve)_months")
# Most rows fail this, which is far cheaper than the patterns that it guards.
_MONTH_OR_YEAR = re.compile(
    r"mon[at]|mois|m[eê]n?s|mtl|maand|mån|mies|/ ?[my]|year|ann?[uoé]|año|j[aä]hr|jaar|år|ro[ck]"
    r"|еж|engagement"
)
_ANOTHER_TERM = words(
    "quarterly semi_?annual\\w* bi_?(?:ann|enn)\\w+ triennial\\w* vierteljährlich trimestr\\w+",
    "every_[36]_months (?:24|36|48)_months? (?:[2-5]|two|three)_years?",
)
_ADVERBS = {Billing.MONTHLY: MONTHLY, Billing.ANNUALLY: YEARLY}
_PERIOD_OF = {Billing.MONTHLY: Period.MONTH, Billing.ANNUALLY: Period.YEAR}


def _billing(adverbs: str, nouns: str, others: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?<!\w)(?:{_PAYING}:?\s(?:\w+\s){{0,2}}?(?:{adverbs}|{_PER}{nouns})"
        rf"|{adverbs}\s(?:{_PAYING}|plan|subscription|term)|{others})(?!\w)",
        re.IGNORECASE,
    )


_BILLINGS = {
    Billing.MONTHLY: _billing(_MONTHLY, _MONTH, "month.to.month|sans engagement"),
    Billing.ANNUALLY: _billing(
        _YEARLY, _YEAR, rf"(?:12.months?|(?:1|one).year)\s(?:{_PAYING}|term|plan)|every 12 months"
    ),
}
# "Save 20% with annual billing" advertises the other term; it does not state this price's.
_ADVERTISEMENT = re.compile(
    r"\b(?:pay|go|switch|bill)\b.{0,30}\b(?:and|to|&) (?:save|get)\b.*|\bswitch to\b.*"
    r"|(?:\b(?:save|spare?n?|économisez|ahorr\w+|risparmia|bespaar|months? free)\b|\d ?%)"
    r"[^,;().·|]{0,30}?\b(?:with|when|if|by|on|bei|mit|avec|en|con|met)\b[^,;().·|]*"
    r"|\b\w+ \w+ (?:also )?available\b",
    re.IGNORECASE,
)
_EITHER_TERM = re.compile(
    rf"{_MONTHLY} (?:or|oder|ou|o|of) {_YEARLY}|{_YEARLY} (?:or|oder|ou|o|of) {_MONTHLY}",
    re.IGNORECASE,
)
_PER_SEAT = re.compile(rf"{_PER}(?:\w+\s)?{_SEAT}(?!\w)|^\s?{_SEAT}\s?/", re.IGNORECASE)
_UNIT = re.compile(
    r"(?:(?<!\d)/\s?|\b(?:per|pro|par|por|je)\s)"
    r"((?:\d[\d,.]*\s?[km]?\s|million\s|thousand\s)?"
    r"(?:(?:sq\.?|square|input|output|active|linear)\s)?[^\W\d][\w²³-]*|\d+\s\w+)",
    re.IGNORECASE,
)
_ALLOWANCE = re.compile(r"\d|unlimited|\b(?:one|two|once|twice)\b", re.IGNORECASE)
_UNIT_LEAD = re.compile(r"^[\s,(*+]*(?:price\s)?", re.IGNORECASE)
_STARTING = re.compile(
    r"(?<!\w)"
    + any_of(
        "from (?:start|begin)s?_at starts starting(?:_at)? as_low_as ab partir_de dès desde da",
        "partire_da vanaf från fra od alkaen от",
    )
    + r"(?:\s(?:just|only|nur))?[\s:]*$",
    re.IGNORECASE,
)
_AND_UP = re.compile(r"\+(?!\s?\w)|\s(?:and|&) up\b|\s?(?:[-–—]|to)\s?(?:$|\d)", re.IGNORECASE)
_ONE_TIME = words("one_?time one_off once lifetime einmalig\\w* unique único una_tantum eenmalig")
_FILLER = words("when if or for with on forever plus first \\d+ months? years? bei si en save")
_LETTERS = re.compile(r"[^\W\d]{2,}")
_MAX_TERMS_LENGTH = 120
_PHRASES = (*_BILLINGS.values(), *_PERIODS.values(), _PER_SEAT, MONTHLY, YEARLY, _ONE_TIME)


@dataclass(frozen=True, slots=True, kw_only=True)
class Terms:
    period: Period | None = None
    billed: Billing | None = None
    per_seat: bool = False
    unit: str | None = None
    starting_at: bool = False


def read_terms(before: str, after: str) -> Terms:
    """The terms that the words before and after an amount give it."""
    text = _EITHER_TERM.sub(" ", _ADVERTISEMENT.sub(" ", f"{after} ; {before}"))
    billed = billing_in(text)
    for pattern in _BILLINGS.values():
        text = pattern.sub(" ", text)
    stated = [
        (found.start(), period) for period, p in _PERIODS.items() if (found := p.search(text))
    ]
    period = min(stated)[1] if stated else None
    adverbs = [term for term, pattern in _ADVERBS.items() if pattern.search(text)]
    if len(adverbs) == 1 and period is None:
        period = _PERIOD_OF[adverbs[0]]
    elif len(adverbs) == 1 and period is Period.MONTH:
        billed = billed or adverbs[0]
    if period is None and billed is Billing.MONTHLY:
        period = Period.MONTH
    if period is Period.YEAR and billed is None:
        billed = Billing.ANNUALLY
    return Terms(
        period=period,
        billed=billed,
        per_seat=bool(_PER_SEAT.search(text)),
        unit=_unit_in(text),
        starting_at=bool(_STARTING.search(before[-40:]) or _AND_UP.match(after)),
    )


def billing_in(text: str) -> Billing | None:
    """The billing term that a text spells out first, as "billed annually" does."""
    if not _MONTH_OR_YEAR.search(text.lower()):
        return None
    text = _EITHER_TERM.sub(" ", _ADVERTISEMENT.sub(" ", text))
    stated = [(found.start(), term) for term, p in _BILLINGS.items() if (found := p.search(text))]
    return min(stated)[1] if stated else None


def mentions_a_year(text: str) -> bool:
    """Whether a text speaks of a year at all, other than to advertise annual billing."""
    return bool(_ANY_YEAR.search(_EITHER_TERM.sub(" ", _ADVERTISEMENT.sub(" ", text))))


def names_another_term(text: str) -> bool:
    """Whether a text speaks of paying by the quarter, or for several years."""
    return bool(_ANOTHER_TERM.search(text))


def term_named(text: str) -> Billing | None:
    """The one billing term that a short label, such as a tab's or a column's, names."""
    if not _MONTH_OR_YEAR.search(text.lower()):
        return None
    named = [term for term, pattern in _ADVERBS.items() if pattern.search(text)]
    return named[0] if len(named) == 1 else None


def is_only_a_term(text: str) -> bool:
    """Whether a label, such as "Yearly" or "Monthly pass", says little but a billing term."""
    return bool(term_named(text)) and len(other_words(text)) <= 1


def other_words(text: str) -> list[str]:
    """The words of a text that neither state terms nor merely caption a price."""
    for pattern in (*_PHRASES, _UNIT, CAPTION, _FILLER):
        text = pattern.sub(" ", text)
    return _LETTERS.findall(text)


def states_terms(text: str) -> bool:
    """Whether a row of its own gives the terms of the price beside it, and is not a feature."""
    if len(text) > _MAX_TERMS_LENGTH:
        return False
    # "500 emails per month" is an allowance.
    if text[:1].isdigit() and not billing_in(text):
        return False
    # "Pro Plus" is a plan, and "pro Gerät" a unit.
    is_unit = _UNIT.match(text) and not text.startswith(("Pro ", "PRO "))
    if is_unit or _PER_SEAT.match(text) or _PERIODS[Period.MONTH].match(text):
        return True
    if any(pattern.search(text) for pattern in _BILLINGS.values()):
        return not re.search(r"add.?ons?|overage", text, re.IGNORECASE)
    if _opens_with_a_period(text):
        return True
    is_worded = _STARTING.search(text) or any(pattern.search(text) for pattern in _PHRASES)
    return bool(is_worded) and not other_words(text)


def _opens_with_a_period(text: str) -> bool:
    """As "flat per month, cancel any time" does. "Unlimited calls per month" does not."""
    for period in (Period.MONTH, Period.YEAR):
        if found := _PERIODS[period].search(text):
            lead = text[: found.start()]
            return not _ALLOWANCE.search(lead) and len(other_words(lead)) <= 1
    return False


def _unit_in(text: str) -> str | None:
    for pattern in (_PER_SEAT, *_PERIODS.values()):
        text = pattern.sub(";", text)
    # Further on in a clause, "per" belongs to an allowance: "includes 3 calls per client".
    units = (_UNIT.match(_UNIT_LEAD.sub("", clause)) for clause in text.split(";"))
    return next((unit[1][:40] for unit in units if unit and not CAPTION.fullmatch(unit[1])), None)
