"""What is true on each day of the trial. All of it follows from the seed."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, auto
from random import Random

RATES_PATH = "/pricing"
CORRECTED_NAMES_END = "Gor"

_SYLLABLES = ("bar", "del", "fen", "gor", "hal", "kin", "lum", "mor", "nev", "pol", "ros", "tav")
_CENT = Decimal("0.01")


class Behaviour(Enum):
    """What a page does on one day."""

    STEADY = auto()
    MOVES = auto()
    LEAPS = auto()  # So far that a second check must confirm it.
    GLITCHES = auto()  # Shows ten times its price, once.
    LOOPS = auto()
    FAILS = auto()


_ODDS = dict(zip(Behaviour, (52, 25, 6, 7, 5, 5), strict=True))


@dataclass(frozen=True)
class Company:
    number: int
    listed_on: int

    @property
    def name(self) -> str:
        base = len(_SYLLABLES)
        return "".join(_SYLLABLES[self.number // base**n % base] for n in range(3)).title()

    @property
    def slug(self) -> str:
        return self.name.lower()

    @property
    def gives_website(self) -> bool:
        """If its rows do not, only Gemini knows its site."""
        return self.number % 2 == 0

    @property
    def is_corrected(self) -> bool:
        """Each day, someone corrects each of its pages and then undoes that."""
        return self.name < CORRECTED_NAMES_END

    @property
    def has_rates(self) -> bool:
        """A page of prose with two prices in it, for the model to read."""
        return self.number % 3 != 2


@dataclass(frozen=True)
class Page:
    company: Company
    path: str

    @property
    def is_rates(self) -> bool:
        return self.path == RATES_PATH


@dataclass(frozen=True)
class Story:
    seed: int
    companies_a_day: int
    products_a_site: int
    links_a_company: int
    sheets_down_on: int
    gemini_down_on: int

    def random(self, *subject: object) -> Random:
        """The same throws for the same subject, whatever was asked before."""
        return Random(repr((self.seed, *subject)))

    def companies(self, day: int) -> list[Company]:
        """Those in the sheet on that day."""
        count = self.companies_a_day
        return [Company(number, number // count) for number in range(count * (day + 1))]

    def pages(self, company: Company) -> list[Page]:
        paths = [f"/products/item-{number}" for number in range(self.products_a_site)]
        return [Page(company, path) for path in paths + [RATES_PATH] * company.has_rates]

    def jobs(self, company: Company, day: int) -> Iterator[tuple[int, int]]:
        """The id of each job ad pasted up to that day, with the day on which it was."""
        first_id = 4_000_000_000 + company.number * 10_000
        for number in range(self.links_a_company):
            yield first_id + number, company.listed_on
        for later in range(company.listed_on + 1, day + 1):
            if self.random("job", company, later).random() < 0.2:
                yield first_id + 1000 + later, later

    def read_on(self, pasted_on: int) -> int:
        return pasted_on + (pasted_on == self.sheets_down_on)

    def tracked_from(self, company: Company) -> int:
        day = self.read_on(company.listed_on)
        return day + (day == self.gemini_down_on and not company.gives_website)

    def behaviour(self, page: Page, day: int) -> Behaviour:
        if day <= self.tracked_from(page.company):
            return Behaviour.STEADY
        [behaviour] = self.random("behaviour", page, day).choices(list(_ODDS), list(_ODDS.values()))
        # Whether new rates can be read without the model is the recipes' business, not the trial's.
        if page.is_rates and (behaviour is not Behaviour.MOVES or day == self.gemini_down_on):
            return Behaviour.STEADY
        return behaviour

    def is_readable(self, page: Page, day: int) -> bool:
        if page.is_rates:
            return not day == self.gemini_down_on == self.tracked_from(page.company)
        return self.behaviour(page, day) not in (Behaviour.LOOPS, Behaviour.FAILS)

    def prices(self, page: Page, day: int) -> tuple[Decimal, ...]:
        amount = self.random("price", page).randrange(10_000, 40_000) * _CENT
        for each in range(day + 1):
            random, behaviour = self.random("move", page, each), self.behaviour(page, each)
            if behaviour is Behaviour.LEAPS:
                amount *= Decimal(random.choice(("0.4", "2")))
            elif behaviour in (
                Behaviour.MOVES,
                Behaviour.FAILS,
            ):  # A move behind an outage shows the day after.
                amount *= 1 + random.choice((-1, 1)) * random.randrange(2, 15) * _CENT
            amount = amount.quantize(_CENT)
        return (amount, amount + 500) if page.is_rates else (amount,)
