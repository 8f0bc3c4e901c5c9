"""A members' price is not the public one. In each page, everyone else pays 45."""

import pytest

from pipeline_defs_tests.extraction.pages import BUTTON, page, product, read

BOXES = [
    '<p class="price">Member price: $40.00</p><p>$45.00</p>',
    '<p class="price">$45.00 Member price: $40.00</p>',
    '<p class="price">Member sale price $40.00</p><p class="price">Regular $45.00</p>',
    '<p class="price">Members pay $40.00</p><p class="price">Non-members pay $45.00</p>',
    '<p class="price">$40.00 members / $45.00 non-members</p>',
    '<p class="price">$40.00 for members</p><p class="price">$45.00 for non-members</p>',
    '<p>Members only</p><p class="price">$40.00</p><p>Everyone</p><p class="price">$45.00</p>',
    '<div><p class="price">$40.00</p><p>Member price</p></div>'
    '<div><p class="price">$45.00</p><p>Regular price</p></div>',
    '<p class="member-price"><b class="sale">$40.00</b></p><p class="price">$45.00</p>',
    '<p class="price"><s>$45.00</s> Club price $40.00</p>',
    '<p class="price">Mitgliederpreis $40.00</p><p class="price">Preis $45.00</p>',
    "<table><tr><td>Members<td>$40.00<tr><td>Non-members<td>$45.00</table>",
]
TIER = {"validForMemberTier": {"@id": "https://shop.example/club#gold"}}


@pytest.mark.parametrize("stated", [None, 40, 45])
@pytest.mark.parametrize("box", BOXES)
def test_the_public_price_is_read_whichever_the_markup_states(box, stated):
    reading = read(page(box + BUTTON, head=product(stated) if stated else ""))
    assert ([offer.amount for offer in reading.offers], reading.doubtful) == ([45], False)


@pytest.mark.parametrize(
    "offers",
    [
        [{"price": 40} | TIER, {"price": 45}],
        [{"price": 40, "name": "Member price"}, {"price": 45, "name": "Standard"}],
        {"price": 45, "priceSpecification": {"price": 40} | TIER},
        {"price": 40, "priceSpecification": [{"price": 40} | TIER, {"price": 45}]},
        {"priceSpecification": [{"price": 40, "name": "Members"}, {"price": 45}]},
    ],
)
def test_markup_for_members_is_passed_over(offers):
    assert [offer.amount for offer in read(page(BUTTON, head=product(offers))).offers] == [45]


def test_a_membership_has_a_price():
    html = page(f'<p class="price">Membership: $45.00</p>{BUTTON}', head=product(45))
    reading = read(html)
    assert (reading.offers[0].amount, reading.doubtful) == (45, False)
