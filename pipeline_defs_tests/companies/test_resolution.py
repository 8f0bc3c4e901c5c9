import random
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import pytest

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.companies import companies, domains
from pipeline_defs.db.tables.intake import linkedin_links
from pipeline_defs.db.tables.reporting import Trigger, alert_rules
from pipeline_defs.reporting.alerts.rules import add_rule


def groups(world, links):
    """The links' companies, numbered in order of first appearance."""
    ids = [world.company(link).id for link in links]
    return [list(dict.fromkeys(ids)).index(each) for each in ids]


def test_spellings_of_one_name_are_one_company_with_one_search(world):
    links = [world.link(hint="acme-inc"), world.link("ACME Inc."), world.link(slug="acme")]
    assert world.resolve() == {"resolved": 3}
    [company] = world.rows(companies)
    assert groups(world, links) == [0, 0, 0]
    assert (company.name, company.linkedin_slug) == ("ACME Inc.", "acme")
    assert world.queued(Stage.DEEP_SCAN) == [company.id]


def test_the_website_decides_before_the_name(world):
    links = [
        world.link("Acme", "https://www.acme.example/about"),
        world.link("Acme Robotics", "http://acme.example"),
        world.link("Acme", "http://127.0.0.1:8001"),
        world.link("Acme", "http://127.0.0.1:8002/shop"),
    ]
    world.resolve()
    assert groups(world, links) == [0, 0, 1, 2]
    assert [(row.site, row.url) for row in world.rows(domains)] == [
        ("acme.example", "https://www.acme.example/"),
        ("127.0.0.1:8001", "http://127.0.0.1:8001/"),
        ("127.0.0.1:8002", "http://127.0.0.1:8002/"),
    ]
    assert len(world.queued(Stage.DOMAIN)) == 3
    assert world.queued(Stage.DEEP_SCAN) == []


def test_the_name_outranks_a_company_link_which_outranks_a_jobs_slug(world):
    named = world.link("Birch", slug="hirewell", hint="cedar")
    other = world.link("Dogwood", slug="hirewell")
    linked = world.link(slug="elm-labs", hint="cedar")
    world.resolve()
    names = [world.company(link).name for link in (named, other, linked)]
    assert names == ["Birch", "Dogwood", "Elm Labs"]


def test_a_company_link_joins_the_named_rows_that_share_it(world):
    links = [
        world.link(slug="getacme"),
        world.link("Acme", slug="getacme"),
        world.link(slug="1441"),
        world.link("Birch", slug="1441"),
    ]
    world.resolve()
    assert groups(world, links) == [0, 0, 1, 1]
    assert [row.name for row in world.rows(companies)] == ["Acme", "Birch"]


def test_one_name_with_two_linkedin_pages_is_two_companies(world):
    links = [world.link("Acme", slug="acme-bakery"), world.link("Acme", slug="acme-robotics")]
    world.resolve()
    assert groups(world, links) == [0, 1]


@pytest.mark.parametrize(("kind", "cause"), [("job", "job link"), ("activity", "post")])
def test_a_link_that_names_no_company_says_why(world, kind, cause):
    link = world.link("n/a", kind=kind)
    assert world.resolve() == {"no_company": 1}
    [row] = world.rows(linkedin_links)
    assert row.company_id is None
    assert cause in row.no_company_reason

    world.edit(link, company="Acme")
    world.resolve()
    assert world.company(link).name == "Acme"
    assert world.rows(linkedin_links)[0].no_company_reason is None

    world.edit(link, company=None)
    world.resolve()
    assert [row.state for row in world.rows(companies)] == ["unused"]


def test_the_order_of_the_rows_does_not_matter(world):
    for number, order in enumerate(permutations(range(3))):
        name = f"Firm{number}"
        sites = [None, f"http://one{number}.example", f"http://two{number}.example"]
        links = {}
        for index in order:
            links[index] = world.link(name, sites[index])
            world.resolve()
            if set(links) == {0, 1}:
                assert world.website(links[0]) == (f"one{number}.example", "given")
        # With two namesakes, the row that gives no website could mean either.
        assert groups(world, links.values()) == [0, 1, 2]
        assert world.website(links[0]) == (None, "searching")
    assert len(world.rows(companies)) == 18


def test_a_shared_linkedin_page_picks_among_namesakes(world):
    bare = world.link("Acme", slug="acme-robotics")
    world.link("Acme", "http://bakery.example")
    world.link("Acme", "http://robots.example", slug="acme-robotics")
    world.resolve()
    assert world.website(bare) == ("robots.example", "given")


def test_another_companys_website_moves_the_links_but_no_rule(world):
    first, second = world.link("Acme Robotics", "http://acme.example"), world.link("Acme")
    follower = world.link(hint="acme")
    world.resolve()
    assert groups(world, [first, second, follower]) == [0, 1, 1]
    own = world.company(second).id
    world.db.transact(add_rule, world.db.now(), Trigger.PLANS, company_id=own)
    world.edit(second, website="http://acme.example")
    world.resolve()
    assert [rule.company_id for rule in world.rows(alert_rules)] == [own]
    assert groups(world, [first, second, follower]) == [0, 0, 0]
    world.edit(second, website=None)
    world.resolve()
    assert world.company(second).id == world.company(follower).id == own


def test_a_corrected_website_takes_the_other_links_along_and_retires_the_typo(world):
    typed, follower = world.link("Acme", "http://amce.example"), world.link(hint="acme")
    world.resolve()
    own = world.company(typed).id
    world.edit(typed, website="http://acme.example")
    world.resolve()
    assert world.company(typed).id == own
    assert world.website(typed) == world.website(follower) == ("acme.example", "given")
    assert len(world.rows(companies)) == 1
    assert world.domain("amce.example").status == "retired"


def test_a_website_taken_out_again_starts_a_search(world):
    link = world.link("Acme", "http://acme.example")
    world.resolve()
    world.edit(link, website=None)
    world.resolve()
    assert world.website(link) == (None, "searching")
    assert world.queued(Stage.DEEP_SCAN) == [world.company(link).id]
    world.edit(link, website="http://acme.example")
    world.resolve()
    assert world.domain("acme.example").status == "pending"


def test_resolving_again_changes_nothing(world):
    links = [world.link("Acme", "http://acme.example"), world.link("Acme"), world.link("Birch")]
    world.resolve()
    before = world.rows(companies), world.rows(domains), world.rows(linkedin_links)
    for link in links:
        world.edit(link)
    world.resolve()
    assert (world.rows(companies), world.rows(domains), world.rows(linkedin_links)) == before


def test_concurrent_drains_make_each_company_once(world):
    rows = [
        (spelling.format(number), website and website.format(number))
        for number in range(12)
        for spelling in ("Firm {}", "FIRM {} Inc.", "firm-{}")
        for website in (None, "http://firm{}.example" if number % 2 else None)
    ]
    random.Random(1).shuffle(rows)
    for row in rows:
        world.link(*row)
    with ThreadPoolExecutor(3) as pool:
        counts = list(pool.map(lambda _: world.resolve(), range(3)))
    assert sum(count["resolved"] for count in counts) == len(rows)
    assert len(world.rows(companies)) == 12
    assert len(world.rows(domains)) == 6
