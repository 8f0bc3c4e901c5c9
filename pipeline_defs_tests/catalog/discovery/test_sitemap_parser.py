import gzip
import json

import pytest

from pipeline_defs.catalog.discovery import sitemap_parser
from pipeline_defs.catalog.discovery.sitemap_parser import parse_sitemap
from pipeline_defs.clients.web.response import MIB
from testkit.stand_ins.sites import urlset

A, B = "https://shop.example/p/1", "https://shop.example/p/2"
PLAIN = urlset([A, B]).encode()


def listing_of(*locations):
    entries = "".join(f"<url><loc>{location}</loc></url>" for location in locations)
    return f"<urlset>{entries}</urlset>".encode()


def test_every_file_of_the_corpus_is_read_with_its_kind(corpus):
    folder = corpus / "sitemaps"
    rows = [json.loads(line) for line in (folder / "expected.jsonl").read_text().splitlines()]
    assert len(rows) == 58
    for row in rows:
        base = "https://shop.example/" if row["file"].startswith("made/") else None
        listing = parse_sitemap((folder / row["file"]).read_bytes(), base)
        found = listing.sitemaps if row["kind"] == "index" else listing.urls
        right = [row.get("urls", row.get("sitemaps")), *row.get("also_accept", [])]
        assert listing.kind == row["kind"], row["file"]
        assert set(found) in map(set, right), row["file"]
        assert listing.complete != row.get("incomplete", False), row["file"]


def test_an_entry_may_lack_its_scheme_or_be_a_sitemap_among_pages():
    child, odd = "https://shop.example/news/sitemap-2.xml.gz", "https://sitemaps.example/a.xml"
    content = listing_of("shop.example/p/1", "index.php/p/2", child, odd)
    listing = parse_sitemap(content, "https://shop.example/sitemap.xml")
    assert listing.urls == (A, "https://shop.example/index.php/p/2", odd)
    assert listing.sitemaps == (child,)


WHOLE_FILES = {
    "gzipped twice": gzip.compress(gzip.compress(PLAIN)),
    "a comment after the gzip stream": gzip.compress(PLAIN) + b"<!-- cached at noon -->",
    "gzip in two members": gzip.compress(PLAIN[:99]) + gzip.compress(PLAIN[99:]),
    "a gzipped list of lines": gzip.compress(f"{A}\r\n\r\n# note\r\n {B}".encode()),
    "space before the declaration": b"\xef\xbb\xbf\n\n  " + PLAIN,
    "a server's warnings around it": b"<br /><b>Warning</b>: oops\n" + PLAIN + b"0.2 s",
    "a root named in a comment": b"<!-- <html> <feed> -->" + PLAIN,
    "no namespace": listing_of(A, B),
    "an https namespace": PLAIN.replace(b"http://www.sitemaps", b"https://www.sitemaps"),
    "an old namespace": PLAIN.replace(b"sitemaps.org/schemas/sitemap/0.9", b"google.com/0.84"),
    "a prefix": b'<s:urlset xmlns:s="s">%b</s:urlset>'
    % b"".join(b"<s:url><s:loc>%b</s:loc></s:url>" % url.encode() for url in (A, B)),
    "images with an undeclared prefix": PLAIN.replace(
        b"</url>", b"<image:image><image:loc>https://shop.example/i</image:loc></image:image></url>"
    ),
    "cdata": listing_of(f"<![CDATA[{A}]]>", f" <![CDATA[ {B} ]]> "),
    "unicode spaces": listing_of(f"\u00a0{A}\u2003", f"\u200b{B}\n"),
    "a bad date": PLAIN.replace(b"</loc>", b"</loc><lastmod>0000-13-45</lastmod>"),
    "duplicates": listing_of(A, B, A),
    "utf-16": PLAIN.decode().encode("utf-16"),
    "a charset that is none": PLAIN.replace(b"UTF-8", b"hex").replace(b"</url>", b"\xe9</url>"),
    "entries that are no web pages": listing_of(A, "javascript:x", "ftp://a/b", A + "x" * 2048, B),
    "a nul in one url": listing_of(A, f"{A}\0x", f"{A}&#0;", f"{A}&#xd800;", B),
}


@pytest.mark.parametrize("case", WHOLE_FILES)
def test_a_quirk_loses_no_url(case):
    listing = parse_sitemap(WHOLE_FILES[case])
    assert (listing.urls, listing.problem) == ((A, B), None)


@pytest.mark.parametrize(
    ("label", "charset", "name"),
    [
        ("ISO-8859-1", "utf-8", "café"),
        ("ISO-8859-1", "latin-1", "café"),
        ("UTF-8", "cp1252", "café"),
        ("windows-1251", "cp1251", "цены"),
        ("Shift_JIS", "shift_jis", "料金"),
    ],
)
def test_a_late_non_ascii_url_is_decoded_even_under_a_wrong_label(label, charset, name):
    text = urlset([*[A] * 6000, f"{A}/{name}"]).replace("UTF-8", label)
    assert parse_sitemap(text.encode(charset)).urls == (A, f"{A}/{name}")


def test_references_are_resolved_and_bare_ampersands_kept():
    listing = parse_sitemap(
        listing_of(f"{A}?a=1&copy=2", f"{A}?a=1&amp;b=2", f"{A}-caf&eacute;", f"{A}&#x2d;&#50;")
    )
    assert listing.urls == (f"{A}?a=1&copy=2", f"{A}?a=1&b=2", f"{A}-café", f"{A}-2")
    assert listing.complete


def test_a_file_cut_anywhere_is_partial_and_yields_no_piece_of_a_url():
    text = f"{A}\n{B}\n".encode()
    for whole in (PLAIN, gzip.compress(PLAIN), gzip.compress(text, 0)):
        for end in range(len(whole)):
            listing = parse_sitemap(whole[:end])
            assert not listing.complete, whole[:end]
            assert set(listing.urls) <= {A, B}, whole[:end]


def test_urls_after_an_xml_error_are_read_unharmed_and_the_read_is_partial():
    listing = parse_sitemap(listing_of(f"{A}<b", f"{B}?a=1&amp;b=2"))
    assert (listing.urls, listing.complete) == ((f"{B}?a=1&b=2",), False)


def test_entities_are_never_expanded(tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("secret")
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    prolog = f'<!DOCTYPE urlset [<!ENTITY e0 "ha">{laughs}<!ENTITY f SYSTEM "{secret.as_uri()}">]>'
    listing = parse_sitemap(prolog.encode() + listing_of(f"{A}&e12;", f"{A}&f;", B))
    assert listing.urls == (B,)
    assert "entities" in listing.problem


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: gzip.compress(gzip.compress(bytes(MIB)) * 9000), "50 MiB"),
        (lambda: gzip.compress(gzip.compress(gzip.compress(gzip.compress(PLAIN)))), "3 times"),
        (lambda: b"<urlset>" + b"<a/>" * MIB, "no entry"),
        (lambda: b"<urlset>" + b"<a>" * 100_000, "not well-formed"),
        (lambda: b"<!doctype html><title>Not found</title>\n" + A.encode(), "web page"),
        (lambda: bytes(MIB), "neither"),
        (lambda: b"", "neither"),
        (lambda: listing_of(*["x"] * 110_000), "Too many"),
        (lambda: listing_of("/p/1"), "absolute"),
    ],
)
def test_a_hostile_or_wrong_file_is_rejected_with_a_reason(make, words):
    listing = parse_sitemap(make())
    assert listing.urls == ()
    assert words in listing.problem


@pytest.mark.parametrize("data", [PLAIN, f"{A}\n{B}".encode()])
def test_a_file_with_too_many_urls_is_partial(data, monkeypatch):
    monkeypatch.setattr(sitemap_parser, "MAX_URLS", 1)
    listing = parse_sitemap(data)
    assert (listing.urls, listing.problem) == ((A,), "It lists more than 1 URLs.")


@pytest.mark.parametrize("write", [urlset, "\n".join])
def test_no_url_is_harmed_where_chunks_meet(write):
    urls = tuple(f"https://shop.example/é{n}?a=1&b=日本" for n in range(9000))
    assert parse_sitemap(write(urls).encode()).urls == urls
