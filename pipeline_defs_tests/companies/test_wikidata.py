import pytest
from pydantic import SecretStr

from pipeline_defs.db.tables.companies import website_leads
from pipeline_defs.db.tables.web import site_paces
from testkit.stand_ins.sites import Reply, Site
from testkit.stand_ins.wikidata import WikidataStandIn


@pytest.fixture
def wikidata(world):
    with WikidataStandIn() as stand_in:
        world.settings = stand_in.configure(world.settings)
        yield stand_in


def search(world):
    world.resolve()
    world.search()


def test_it_finds_a_site_that_no_guess_reaches(world, wikidata):
    world.settings = world.settings.model_copy(update={"wikidata_contact": "ops@team.example"})
    wikidata.websites = {
        "1234": world.site("anvils.example", "Acme").url("/en/"),
        "birch-works": world.site("timber.example", "Birch Works").url(),
        "cedar": world.site("casino.example", "Lucky Slots").url(),
    }
    links = [
        world.link("Acme", slug="1234"),
        world.link(hint="birch-works"),
        world.link("Cedar", slug="cedar"),
        world.link("Dogwood", slug='dogwood" } #\\'),
    ]
    search(world)
    assert [world.website(link) for link in links] == [
        ("anvils.example", "confirmed"),
        ("timber.example", "matched_by_name"),
        (None, "needs_review"),
        (None, "not_found"),
    ]
    assert {lead.source for lead in world.rows(website_leads)} == {"wikidata"}
    assert ['dogwood" } #\\'] in wikidata.asked
    assert all(agent.endswith("ops@team.example") for agent in wikidata.user_agents)
    assert "acme.com" not in world.net.lookups


@pytest.mark.parametrize(
    ("reply", "pause_secs"),
    [(Reply(429, headers={"Retry-After": "300"}), 300), (Reply(200, "<html>"), 60)],
)
def test_after_a_failure_wikidata_is_paused_and_the_search_goes_on(
    world, wikidata, reply, pause_secs
):
    wikidata.scripted = [reply]
    world.site("acme.com", "Acme", "acme")
    acme = world.link("Acme")
    search(world)
    birch = world.link("Birch")
    search(world)
    assert world.website(acme) == ("acme.com", "matched_by_name")
    assert "Wikidata was not asked" in world.company(birch).reason
    assert len(wikidata.asked) == 1
    [pace] = world.rows(site_paces, site_paces.c.site == wikidata.site)
    assert (pace.held_until - pace.last_slot_at).total_seconds() >= pause_secs


@pytest.mark.parametrize("change", [{"offline": True}, {"guess_websites": False}])
def test_it_can_be_turned_off(world, wikidata, change):
    world.settings = world.settings.model_copy(update=change)
    link = world.link("Acme", slug="acme")
    search(world)
    assert (world.website(link), wikidata.asked) == ((None, "not_found"), [])


def test_behind_a_proxy_no_guess_is_dropped_for_lack_of_a_dns_record(world, wikidata):
    proxy = Site()
    changes = {"proxy": SecretStr(proxy.origin), "allow_hosts": ("acme.com",)}
    world.settings = world.settings.model_copy(update=changes)
    world.link("Acme")
    try:
        search(world)
    finally:
        proxy.close()
    assert "acme.com" in {row.site for row in world.rows(site_paces)}
    assert "acme.com" not in world.net.lookups
