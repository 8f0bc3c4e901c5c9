from datetime import timedelta

import pytest
from pydantic import SecretStr

from pipeline_defs.companies.review import list_leads
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.migrate import declared_schema
from pipeline_defs.db.tables.companies import IS_ACTIVE, companies, domains, website_leads
from pipeline_defs.db.tables.web import places_usage, site_paces
from pipeline_defs.db.tables.work import work_items
from testkit.stand_ins import gemini as replies
from testkit.stand_ins.places import PlacesStandIn
from testkit.stand_ins.sites import Reply, html_page


@pytest.fixture
def places(world):
    with PlacesStandIn() as stand_in:
        world.settings = stand_in.configure(world.settings)
        yield stand_in


@pytest.fixture
def model(world):
    with replies.GeminiStandIn() as stand_in:
        stand_in.answer = lambda call: {"websites": []}
        world.settings = stand_in.configure(world.settings)
        yield stand_in


def evidence(world, link):
    leads = world.db.transact(list_leads, world.company(link).id)
    return {lead.site: lead.evidence for lead in leads}


def hiring(world, host, job, *slugs):
    site = world.site(host, "Acme", *slugs, links=["/careers"])
    site.page("/careers", html_page("Careers", f"<ul><li>{job}</li></ul>"))
    return site


def test_the_site_that_links_to_the_rows_company_is_confirmed(world, places, model):
    world.site("acme.com", "Acme", "acme")
    world.site("acme.io", "Robots", "acme-robotics")
    link = world.link("Acme", slug="acme-robotics")
    assert world.run()["confirmed"] == 1
    assert world.website(link) == ("acme.io", "confirmed")
    assert "not linkedin.com/company/acme-robotics" in evidence(world, link)["acme.com"]
    assert [row.site for row in world.rows(domains)] == ["acme.io"]
    assert places.queries == model.calls == []
    assert not any("linkedin" in host for host in world.net.lookups)


def test_a_name_is_not_enough_against_the_rows_company_link(world):
    world.site("acme.com", "Acme", "acme")
    link = world.link("Acme", slug="acme-robotics")
    world.run()
    assert world.website(link) == (None, "needs_review")


def test_a_job_link_is_matched_by_name_where_no_other_site_has_the_name(world, model):
    world.site("acme.com", "Pipes and taps", "plumbing-inc")
    world.site("acme.net", "acme.net is for sale", "acme")
    site = world.site("acme.io", "Acme", links=["/about"])
    site.page("/about", html_page("About", links=["https://linkedin.com/company/acme-inc"]))
    world.net.site("acme.co").redirect("/", site.url())
    link = world.link(hint="acme")
    world.run()
    assert world.website(link) == ("acme.io", "matched_by_name")
    assert list(evidence(world, link)) == ["acme.io", "acme.com"]
    assert model.calls == []


def test_the_rows_job_tells_the_company_from_a_namesake(world, places):
    hiring(world, "acme.com", "Baker", "acme")
    hiring(world, "acme.co.il", "Anvil Tester (m/f/d)", "acmehq")
    link = world.link(hint="acme", job_hint="anvil-tester", country_hint="il")
    world.run()
    assert world.website(link) == ("acme.co.il", "confirmed")
    assert list(evidence(world, link)) == ["acme.co.il", "acme.com"]
    assert "It lists the job “anvil tester” at" in world.company(link).reason
    assert places.queries == []


def test_a_new_job_reopens_a_search_that_waits_for_review(world, clock):
    hiring(world, "acme.com", "Anvil Tester")
    link = world.link(hint="acme", job_hint="welder")
    assert world.run()["needs_review"] == 1
    clock.advance(timedelta(hours=1))
    assert world.search() == {}
    world.link(hint="acme", job_hint="anvil-tester")
    world.run()
    assert world.website(link) == ("acme.com", "confirmed")


def test_a_job_is_found_on_the_linked_job_board_and_on_no_other_site(world):
    board = world.net.site("jobs.lever.co")
    board.page("/acme", html_page("Jobs", "<a><h5>Anvil Tester</h5><span>Leeds</span></a>"))
    agency = hiring(world, "hirewell.com", "Anvil Tester")
    site = world.site("getacme.com", "Acme", links=[agency.url("/careers"), "/jobs"])
    site.page("/jobs", html_page("Work here", f'<iframe src="{board.url("/acme")}"></iframe>'))
    link = world.link("Acme", title="Anvil tester")
    world.run()
    assert world.website(link) == ("getacme.com", "confirmed")
    assert agency.paths == []


def test_a_guess_with_no_dns_record_is_never_requested(world):
    world.site("www.acme.io", "Acme", "acme")
    link = world.link("Acme")
    world.resolve()
    world.search()
    assert world.website(link) == ("acme.io", "matched_by_name")
    assert world.net.lookups.count("acme.com") == 1
    assert {row.site for row in world.rows(site_paces)} == {"acme.io"}


def test_the_company_in_a_jobs_address_counts_beside_the_rows_name(world):
    world.site("acme.com", "Acme", "acme-labs")
    world.site("birchworks.com", "Birch", "birch-works")
    world.site("hirewell.com", "Hirewell", "hirewell")
    world.site("github.com", "GitHub", "github")
    links = [
        world.link("Acme", hint="acme-labs"),
        world.link("Birch", hint="birch-works"),
        world.link("Cedar", hint="hirewell"),  # A recruiter placed the ad.
        world.link(hint="github"),
    ]
    world.resolve()
    world.search()
    sites = [world.company(link).site for link in links]
    assert sites == ["acme.com", "birchworks.com", None, "github.com"]


def test_offline_google_is_not_asked(world):
    keys = {"gemini_api_key": SecretStr("a-key"), "google_maps_api_key": SecretStr("a-key")}
    world.settings = world.settings.model_copy(update=keys)
    link = world.link("Acme")
    world.run()
    assert world.company(link).reason == "No site was found for this name."


def test_two_sites_that_match_by_name_wait_for_review(world, places):
    world.site("acme.com", "Acme", "acme-inc")
    places.add("Acme", "place-1", world.site("acme-bau.example", "Acme", "acme-gmbh").url())
    link = world.link(hint="acme")
    world.run()
    assert world.website(link) == (None, "needs_review")
    assert "acme.com fits best, but it may also be acme-bau.example" in world.company(link).reason
    assert world.rows(domains) == []


def test_weaker_matches_wait_with_their_evidence(world):
    world.site("acme.com", "Acme | Anvils")
    world.site("acme.io", "Our portfolio", "acme", "birch", "cedar", "dogwood")
    world.net.site("acme.co").serve("/", Reply(403))
    link = world.link("Acme")
    world.run()
    assert world.website(link) == (None, "needs_review")
    found = evidence(world, link)
    assert found["acme.com"] == "It calls itself “Acme”."
    assert "among many other companies" in found["acme.io"]
    assert "could not be read" in found["acme.co"]


def test_a_company_link_that_arrives_later_is_compared_with_a_match_by_name(world):
    world.site("acme.com", "Acme", "acme")
    world.site("birch.com", "Birch", "birch")
    links = [world.link(hint="acme"), world.link(hint="birch")]
    world.run()
    world.link("Acme", slug="acme")
    world.link("Birch", slug="birch-bakery")
    world.run()
    assert [world.website(link) for link in links] == [
        ("acme.com", "confirmed"),
        (None, "needs_review"),
    ]
    assert world.domain("birch.com").status == "retired"


def test_a_website_typed_in_later_outranks_a_match_by_name(world):
    world.site("acme.com", "Acme", "acme")
    first, second = world.link(hint="acme"), world.link(hint="acme")
    world.run()
    world.edit(first, website=world.site("anvils.example").url())
    world.run()
    assert world.website(first) == world.website(second) == ("anvils.example", "given")
    assert world.domain("acme.com").status == "retired"


def test_known_namesakes_are_leads_for_a_link_that_could_mean_either(world):
    world.link("Acme", world.site("bakery.example", "Acme", "acme-bakery").url())
    world.link("Acme", hiring(world, "anvils.example", "Anvil Tester").url())
    link = world.link(hint="acme", job_hint="anvil-tester")
    world.run()
    later = world.link("ACME Inc.", title="Anvil Tester")
    world.run()
    assert world.website(link) == world.website(later) == ("anvils.example", "given")
    assert len(world.rows(companies, IS_ACTIVE)) == 2


def test_of_places_only_the_id_is_stored(world, places):
    site = world.site("anvils.example", "Acme", "acme")
    places.add("Acme", "place-1", world.site("pizza.example", "Pizza").url(), name="From Google")
    places.add("Acme", "place-2")
    places.add("Acme", "place-3", "https://www.facebook.com/acme")
    places.add("Acme", "place-4", site.url("/branch?utm=google"), name="From Google")
    link = world.link("Acme")
    world.run()
    assert world.website(link) == ("anvils.example", "matched_by_name")
    [lead] = world.rows(website_leads)
    assert (lead.source, lead.place_id) == ("places", "place-4")
    assert places.queries[0]["includePureServiceAreaBusinesses"]
    stored = str([world.rows(table) for table in declared_schema().tables.values()])
    assert "From Google" not in stored
    assert "branch" not in stored
    assert not any("facebook" in host for host in world.net.lookups)


def test_a_places_outage_is_retried_and_a_refusal_is_reported(world, places, clock):
    places.add("Acme", "place-1", world.site("anvils.example", "Acme", "acme").url())
    places.script(replies.unavailable(), replies.error(403, "PERMISSION_DENIED", "No billing."))
    link = world.link("Acme")
    world.run()
    assert world.website(link) == (None, "not_found")
    assert "GOOGLE_MAPS_API_KEY" in world.company(link).reason
    clock.advance(timedelta(days=1))
    world.run()
    assert world.website(link) == ("anvils.example", "matched_by_name")


def test_places_keeps_to_its_monthly_limit_over_runs(world, places, clock):
    world.settings = world.settings.model_copy(update={"places_monthly_limit": 2})
    with world.db.begin() as conn:
        conn.execute(places_usage.insert().values(month="2020-01", searches=2))
    for name in ("Acme", "Birch", "Cedar"):
        world.link(name)
    world.run()
    late = world.link("Dogwood")
    world.run()
    assert len(places.queries) == 2
    assert "PLACES_MONTHLY_LIMIT" in world.company(late).reason
    assert [row.searches for row in world.rows(places_usage)] == [2, 2]


def test_the_models_answer_is_only_a_lead(world, model):
    world.site("anvils.example", "Acme", "acme")
    world.site("pizza.example", "Pizza")
    answers = {
        "Acme": ["invented.example", "https://linkedin.com/company/acme", "anvils.example"],
        "Birch": ["pizza.example", "no idea"],
    }
    model.answer = lambda call: {"websites": answers[call.text.split('"')[3]]}
    acme, birch = world.link("Acme"), world.link("Birch")
    world.run()
    assert world.website(acme) == ("anvils.example", "matched_by_name")
    assert world.website(birch) == (None, "not_found")
    assert ["tools" in call.body for call in model.calls] == [False, False]


def test_an_exhausted_quota_shows_the_leads_so_far_and_resumes_at_the_model(world, places, model):
    weak = world.site("acme.com", "Acme")
    world.site("anvils.example", "Anvils", "acme")
    model.answer = lambda call: {"websites": ["anvils.example"]}
    world.settings = model.configure(world.settings, gemini_rpd=0)
    link = world.link("Acme", slug="acme")
    assert world.run()["waiting"] == 1
    assert world.website(link) == (None, "needs_review")
    assert "GEMINI_RPD" in world.company(link).reason
    assert world.rows(work_items, work_items.c.stage == Stage.DEEP_SCAN)[0].attempts == 0

    world.settings = model.configure(world.settings, gemini_rpd=1)
    world.run()
    assert world.website(link) == ("anvils.example", "confirmed")
    assert (weak.hits("/"), len(places.queries)) == (1, 1)
    assert list(evidence(world, link)) == ["anvils.example", "acme.com"]


def test_a_model_failure_repeats_no_paid_search(world, places, model):
    model.script(*[replies.unavailable()] * 5)
    link = world.link("Acme")
    world.run()
    assert world.website(link) == (None, "not_found")
    assert "unavailable" in world.company(link).reason
    assert len(places.queries) == 1


def test_a_failed_search_is_repeated_after_a_month_or_with_a_new_source(world, clock):
    world.settings = world.settings.model_copy(update={"guess_websites": False})
    acme, birch = world.link("Acme"), world.link("Birch")
    world.site("acme.com", "Acme", "acme")
    assert world.run()["not_found"] == 2
    assert world.net.lookups == []
    assert "No site was found" in world.company(acme).reason

    world.settings = world.worker.settings
    world.run()
    assert world.website(acme) == ("acme.com", "matched_by_name")
    world.site("birch.com", "Birch", "birch")
    clock.advance(timedelta(days=29))
    assert world.search() == {}
    clock.advance(timedelta(days=1))
    world.run()
    assert world.website(birch) == ("birch.com", "matched_by_name")


def test_one_transient_failure_does_not_lose_a_lead(world):
    home = html_page("Acme", links=["https://www.linkedin.com/company/acme"])
    world.net.site("acme.com").serve("/", Reply(500), Reply(200, home))
    link = world.link("Acme")
    world.resolve()
    world.search()
    assert world.website(link) == ("acme.com", "matched_by_name")


def test_a_lead_that_stays_broken_is_retried_with_backoff(world, clock):
    site = world.net.site("acme.com")
    site.serve("/", Reply(500))
    world.link("Acme")
    world.resolve()
    searched = []
    for day in range(8):
        searched += [day] if world.search() else []
        clock.advance(timedelta(days=1))
    assert searched == [0, 1, 3, 7]
