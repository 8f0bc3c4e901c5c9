"""A recipe, as it is stored. Reading one that was stored long ago must never fail."""

from enum import StrEnum
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pipeline_defs.extraction.offers import Billing, Period

# These stand for a page's own words in a stored name or phrase.
LABEL_MARK = "⟦label⟧"
HEADING_MARK = "⟦heading⟧"


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Route(StrEnum):
    """The way from a price to the row that names it."""

    NONE = "none"
    HEADING = "heading"
    SAME_ROW = "same_row"
    COLUMN = "column"
    CARD = "card"
    ABOVE = "above"
    BELOW = "below"


class Slot(_Stored):
    """A kind of place where a page states a price."""

    # A digest of the price's path, sign and terms.
    setting: str
    # A digest of the words on its row, unless the name is among them.
    wording: str
    route: Route
    label_path: str = ""
    # How far up the card is, how many rows in it have the label's path, and which is the label.
    levels: int = Field(0, ge=0)
    count: int = Field(0, ge=0)
    nth: int = Field(0, ge=0)
    # The words on either side of the name, on its row.
    prefix: str = ""
    suffix: str = ""


class Meaning(_Stored):
    """What the model, borne out by the page, said of the price in a slot."""

    name: str | None
    currency: str | None
    period: Period | None
    billed: Billing | None
    per_seat: bool
    unit: str | None
    starting_at: bool
    # Which of the amounts around the price is its list price.
    list_neighbour: int | None = Field(ge=0)


class Entry(_Stored):
    """A price that the page had in a slot. One with no meaning was not an offer."""

    slot: int
    label: str
    # How many prices before it had the same slot and label.
    repeat: int
    meaning: Meaning | None


class Recipe(_Stored):
    version: Literal[1] = 1
    # A digest of the address of the page that it was learned on.
    source: str
    slots: tuple[Slot, ...]
    entries: tuple[Entry, ...]
    # A digest of the other amounts, names and billing notes among the offers.
    surroundings: str

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    @classmethod
    def from_json(cls, stored: object) -> "Recipe | None":
        """None for a damaged recipe, or one of another version: the model is then asked again."""
        try:
            return cls.model_validate(stored)
        except ValidationError:
            return None
