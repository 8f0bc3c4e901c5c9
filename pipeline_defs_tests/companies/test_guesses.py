import pytest

from pipeline_defs.companies.guesses import CompanyQuery, guess_websites
from pipeline_defs.links.sites import site_of


def guesses(name, **facts):
    return [site_of(url) for url in guess_websites(CompanyQuery((name,), **facts))]


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("Blue Heron Ltd", "blueheron.com"),
        ("Heron AI", "heron.ai"),
        ("Heron.ly", "heron.ly"),
        ("Heron Security", "heron.security"),
    ],
)
def test_the_name_itself_comes_first(name, first):
    assert guesses(name)[0] == first


@pytest.mark.parametrize(
    ("name", "facts", "hosts"),
    [
        ("Blue Heron", {}, "blue-heron.de blue.com"),
        ("BlueHeron", {}, "blue-heron.com"),
        (
            "Heron Technologies",
            {},
            "heron.io heron-tech.com getheron.com withheron.com heronhq.com",
        ),
        ("Heron", {"slugs": ("ridewithheron",)}, "ridewithheron.com"),
        ("Heron", {"hints": ("heron-drones",)}, "herondrones.com"),
        ("Heron", {"countries": ("br", "fr")}, "heron.com.br heron.fr"),
    ],
)
def test_other_usual_forms_follow(name, facts, hosts):
    assert set(hosts.split()) <= set(guesses(name, **facts))


def test_a_recruiter_is_not_guessed_at():
    assert guesses("Heron", slugs=("hirewell",), hints=("hirewell",)) == guesses("Heron")


def test_a_name_that_fits_no_domain_gives_no_guess():
    assert guesses("x" * 150) == []
