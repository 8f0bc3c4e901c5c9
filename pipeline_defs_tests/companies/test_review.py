from datetime import timedelta

import pytest

from pipeline_defs.companies.review import (
    WebsiteTakenError,
    choose_website,
    list_leads,
    reject_website,
)
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.work.queue import enqueue
from testkit.stand_ins.sites import Reply, html_page


def rerun(world, clock, *links):
    """Everything that could undo a choice: the links, and the search, a month later."""
    clock.advance(timedelta(days=31))
    for link in links:
        world.edit(link)
        world.db.transact(enqueue, Stage.DEEP_SCAN, world.company(link).id)
    world.run()


def rulings(world, link):
    leads = world.db.transact(list_leads, world.company(link).id)
    return [(lead.site, lead.decision) for lead in leads]


def test_a_chosen_lead_survives_reruns_and_better_evidence(world, clock):
    world.site("acme.com")
    world.site("acme.io")
    link = world.link(hint="acme")
    world.run()
    world.db.transact(choose_website, world.company(link).id, "acme.io", clock())
    world.site("acme.ai", "Acme", "acme")
    world.link("Acme", "http://bakery.example")
    rerun(world, clock, link)
    assert world.website(link) == ("acme.io", "chosen")
    assert rulings(world, link) == [("acme.io", "chosen"), ("acme.com", None)]
    assert world.domain("acme.io").status == "ok"


def test_a_correction_survives_the_row_that_it_corrects(world, clock):
    link = world.link("Acme", "http://wrong.example")
    world.run()
    world.db.transact(choose_website, world.company(link).id, "right.example", clock())
    world.edit(link, company="ACME")
    another = world.link("ACME Inc.", "http://wrong.example")
    rerun(world, clock, link)
    assert world.website(link) == world.website(another) == ("right.example", "chosen")
    assert world.domain("wrong.example").status == "retired"


def test_a_choice_made_during_a_search_stands(world, clock):
    link = world.link(hint="acme")

    def home(request):
        world.db.transact(choose_website, world.company(link).id, "right.example", clock())
        return Reply(body=html_page("Acme", links=["https://linkedin.com/company/acme"]))

    world.net.site("acme.com").serve("/", home)
    world.run()
    assert world.website(link) == ("right.example", "chosen")


def test_choosing_another_companys_site_merges_the_two_only_when_asked(world, clock):
    owner, link = world.link("Acme", "http://acme.example"), world.link("Anvil Works")
    world.run()
    choice = (choose_website, world.company(link).id, "acme.example", clock())
    with pytest.raises(WebsiteTakenError, match="website of Acme"):
        world.db.transact(*choice)
    assert world.company(link).name == "Anvil Works"
    merged = world.db.transact(*choice, merge=True)
    later = world.link(hint="anvil-works")
    rerun(world, clock, owner, link)
    assert [world.company(each).id for each in (owner, link, later)] == [merged] * 3
    assert [row.state for row in world.rows(companies)] == ["active", "merged"]


def test_a_rejected_site_is_checked_no_more_and_never_found_again(world, clock):
    site = world.site("acme.com", "Acme", "acme")
    world.net.site("acme.io").redirect("/", site.url())
    link = world.link(hint="acme")
    world.run()
    company = world.company(link)
    item = {"url": site.url("/p"), "kind": "product", "created_at": clock()}
    with world.db.begin() as conn:
        conn.execute(tracked_items.insert().values(domain_id=company.domain_id, **item))
        reject_website(conn, company.id, clock())
    rerun(world, clock, link)
    assert world.website(link) == (None, "not_found")
    assert rulings(world, link) == [("acme.com", "rejected")]
    assert [row.state for row in world.rows(tracked_items)] == ["retired"]

    namesake = world.link("Acme", site.url())
    world.run()
    assert (world.website(link)[0], world.website(namesake)[0]) == (None, "acme.com")


def test_rejecting_leads_one_by_one_accepts_none(world, clock):
    world.site("acme.com", "Acme", "acme")
    world.site("acme.de", "Acme", "acme-gmbh")
    link = world.link(hint="acme")
    world.run()
    for site, status in [("acme.com", "needs_review"), ("acme.de", "not_found")]:
        world.db.transact(reject_website, world.company(link).id, clock(), site)
        assert world.website(link) == (None, status)
        assert site not in world.company(link).reason


def test_a_match_by_name_can_be_confirmed(world, clock):
    world.site("acme.com", "Acme", "acme")
    link = world.link(hint="acme")
    world.run()
    world.db.transact(choose_website, world.company(link).id, world.company(link).site, clock())
    assert world.website(link) == ("acme.com", "chosen")


def test_bad_input_is_refused_and_changes_nothing(world, clock):
    link = world.link("Acme")
    world.resolve()
    company, now = world.company(link), clock()
    for message, change, *arguments in [
        ("not a website", choose_website, company.id, "ask Sam", now),
        ("LinkedIn", choose_website, company.id, "linkedin.com/company/acme", now),
        ("no company 99", choose_website, 99, "acme.com", now),
        ("no such website", reject_website, company.id, now),
    ]:
        with pytest.raises(InputError, match=message):
            world.db.transact(change, *arguments)
    assert world.company(link) == company
