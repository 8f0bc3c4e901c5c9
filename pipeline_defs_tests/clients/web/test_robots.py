import json

import pytest

from pipeline_defs.clients.web.robots import Robots, robots_text


def rules(body):
    return Robots(robots_text(body))


def test_every_question_of_the_corpus_gets_googles_answer(corpus):
    folder = corpus / "robots"
    questions = [json.loads(line) for line in (folder / "expected.jsonl").read_text().splitlines()]
    wrong = [
        asked
        for asked in questions
        if asked["allowed"]
        != Robots(robots_text((folder / asked["file"]).read_bytes()), agent=asked["agent"]).allows(
            asked["url"]
        )
    ]
    assert (len(questions), wrong) == (118, [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_does_not_hide_the_first_group(encoding):
    assert not rules("User-agent: *\nDisallow: /".encode(encoding)).allows("http://a.example/x")


def test_wildcards_in_paths_are_obeyed():
    robots = rules(b"User-agent: *\nDisallow: /*?sort=\nDisallow: /*.pdf$")
    assert not robots.allows("http://a.example/shoes?sort=price")
    assert not robots.allows("http://a.example/a/b.pdf")
    assert robots.allows("http://a.example/a/b.pdf.html")


def test_a_full_url_in_disallow_does_not_forbid_everything():
    robots = rules(b"User-agent: *\nDisallow: https://a.example/private/")
    assert robots.allows("https://a.example/products/kettle")


def test_our_own_group_wins_even_with_a_version():
    robots = rules(b"User-agent: *\nAllow: /\n\nUser-agent: pricetrail/1.0\nDisallow: /p\n")
    assert not robots.allows("http://a.example/p/1")


@pytest.mark.parametrize("other", ["Price", "Pricetrail2", "Pricetrail-News"])
def test_a_group_for_another_robot_is_not_ours(other):
    assert rules(f"User-agent: {other}\nDisallow: /".encode()).allows("http://a.example/")


@pytest.mark.parametrize(
    ("written", "secs"), [("2.5", 2.5), ("-1", 0), ("nan", 0), ("soon", 0), ("9" * 30, 43200)]
)
def test_crawl_delay_is_a_sane_number(written, secs):
    assert rules(f"User-agent: *\nCrawl-delay: {written}".encode()).crawl_delay_secs == secs
