"""Sound inputs to start from: some written here, the demo's pages, and the corpus if present."""

import gzip
import io
import json
import zipfile
from datetime import date
from functools import cache
from pathlib import Path

import openpyxl

from pipeline_defs.demo import pages as demo
from pipeline_defs.demo import shops
from testkit.stand_ins.sites import html_page, sitemap_index, urlset

ORIGIN = "https://shop.example"

_DAY = date(2026, 8, 17)
_LINKS = (
    "https://www.linkedin.com/jobs/view/welder-at-kettleworks-4000000001?trk=mail&refId=a%2Fb",
    "See de.linkedin.com/company/röst-werk/about, and (https://lnkd.in/dAb3_x).",
    "https://www.linkedin.com/jobs/search/?currentJobId=4000000002&amp;keywords=cook",
    "https://www.linkedin.com/posts/ann-lee_launch-activity-7100000000000000001-AbCd",
    "https://www.linkedin.com/feed/update/urn%3Ali%3AugcPost%3A7100000000000000002/",
    "https://www.google.com/url?q=https%3A%2F%2Fwww.linkedin.com%2Fin%2Fann-lee&sa=D",
    "https://www.linkedin.com/pulse/why-kettles-ann-lee https://user:pw@www.shop.example:8080/a?b",
    "www.kettleworks.example/pricing",
)
_AMOUNTS = (
    "Now $1,299.00, was US$ 1,499.99 CAD",
    "ab 1.299,50 € inkl. MwSt., 1'299.– CHF, 499:- kr, 12€50",
    "₹1,23,456.00 or ¥12,800 or KWD 1.250 or ٩٩٫٥٠ د.إ",
    "£.99 per GB, $0.000015 / request, 1 234 567,89 zł",
)
_OFFER = {"@type": "Offer", "price": "24.00", "priceCurrency": "USD", "availability": "InStock"}
_FORMER = {"@type": "UnitPriceSpecification", "price": 30, "priceType": "ListPrice"}
_GROUP = {
    "@type": "ProductGroup",
    "@id": "#",
    "name": "Kettle",
    "offers": {"@type": "AggregateOffer", "lowPrice": 24, "highPrice": 29.5, "offerCount": 2},
    "hasVariant": [
        {"@type": "Product", "sku": "K-1", "name": "Red", "url": "?v=1", "offers": [_OFFER]},
        {"@type": "Product", "sku": "K-2", "offers": _OFFER | {"priceSpecification": _FORMER}},
    ],
}
_VARIANT = {"id": 1, "title": "Red", "price": 2400, "compare_at_price": 3000, "available": True}
_STATE = {"id": 7, "title": "Kettle", "handle": "kettle", "price": 2400, "variants": [_VARIANT]}
_BOX = '<p class="price"><del>$30.00</del> $24<sup>00</sup></p><button>Add to cart</button>'
_BODIES = (
    f'{_BOX}<script type="application/ld+json">{json.dumps({"@graph": [_GROUP]})}</script>',
    f'{_BOX}<script type="application/json" id="ProductJson-1">{json.dumps(_STATE)}</script>',
    f"{_BOX}<script>window.__STATE__ = {json.dumps({'product': _STATE})};</script>",
    f'<meta property="product:price:amount" content="24.00"><base href="/en-us/">{_BOX}',
    '<div itemscope itemtype="https://schema.org/Product"><b itemprop="name">Kettle</b>'
    '<p itemprop="offers" itemscope itemtype="https://schema.org/Offer">'
    '<span itemprop="price" content="24.00">24,00 €</span>'
    '<meta itemprop="priceCurrency" content="EUR"></p></div>',
    '<h2>Pricing</h2><table><tr><th></th><th colspan="1">Solo</th><th>Team</th><th>Firm</th></tr>'
    "<tr><td>Monthly</td><td>$9 / month</td><td>$29 per user / month</td><td>Contact sales</td>"
    "</tr><tr><td>Billed yearly</td><td>$90 / year</td><td>$290 / year</td><td></td></tr></table>",
    "<p>Guests who take Attic will owe us €40.00.</p><p>The Suite is €90.00 a night.</p>",
)


def links(corpus: Path | None) -> list[bytes]:
    lines = (corpus / "linkedin-urls.jsonl").read_text().splitlines() if corpus else []
    return [text.encode() for text in (*_LINKS, *(json.loads(line)["cell"] for line in lines))]


def amounts(_: Path | None) -> list[bytes]:
    return [text.encode() for text in _AMOUNTS]


def sheets(_: Path | None) -> list[bytes]:
    rows = [("Link", "Company", "Website"), *((f'"{x}"', "Acme", "acme.example") for x in _LINKS)]
    rows.append(('"=HYPERLINK(""https://lnkd.in/a1"";""Ad"")"', "Röst GmbH", "n/a"))
    return ["\r\n".join(map(mark.join, rows)).encode() for mark in ",;\t"]


@cache
def xlsx_parts() -> dict[str, bytes]:
    """The parts of a workbook that the reader parses."""
    book = openpyxl.Workbook()
    tab = book.create_sheet("Aug 2026")
    book.remove(book["Sheet"])
    tab.append(["Company", "Link", "Date", "Job"])
    tab.append(["Acme", "Ad", _DAY, 4055501234.0])
    tab.append([None, '=HYPERLINK("https://www.linkedin.com/jobs/view/"&D3,"Ad")', True, 7])
    tab["B2"].hyperlink = _LINKS[0]
    tab.merge_cells("A2:A3")
    content = io.BytesIO()
    book.save(content)
    with zipfile.ZipFile(content) as archive:
        names = [name for name in archive.namelist() if not name.startswith(("doc", "xl/theme"))]
        return {name: archive.read(name) for name in names}


def robots(corpus: Path | None) -> list[bytes]:
    own = (
        "User-agent: Pricetrail/1.0\nCrawl-delay: 2.5\nDisallow: /*?sort=*&page=$\nAllow: /p/é\n\n"
        "User-agent: *\nRequest-rate: 1/5s 0600-0845\nVisit-time: 0400-0845\nDisallow: /cart\n"
        f"Sitemap: {ORIGIN}/sitemap.xml\n"
    )
    return [own.encode(), *_files(corpus, "robots/*/*")]


def sitemaps(corpus: Path | None) -> list[bytes]:
    urls = [f"{ORIGIN}/products/kettle-1?a=1&b=2", f"{ORIGIN}/de/preise/", "/é", f"{ORIGIN}:443/p"]
    own = [
        urlset(urls),
        sitemap_index(urls),
        "\n".join(urls),
        f"<rss><channel><item><link><![CDATA[{urls[0]}]]></link></item></channel></rss>",
        f'<feed xmlns="http://www.w3.org/2005/Atom"><entry><link href="{urls[1]}"/></entry></feed>',
    ]
    packed = gzip.compress(own[0].encode(), mtime=0)
    return [*(text.encode() for text in own), packed, *_files(corpus, "sitemaps/*/*")]


def own_pages(_: Path | None) -> list[bytes]:
    places = [
        (demo.SampleSite.OUTFITTERS, f"/products/{shops.outfitter_products(_DAY)[0].slug}"),
        (demo.SampleSite.ROASTERY, f"/produkt/{shops.roastery_products(_DAY)[0].slug}"),
        (demo.SampleSite.SOFTWARE, "/pricing"),
        (demo.SampleSite.SOFTWARE, "/"),
    ]
    texts = [demo.reply(site, ORIGIN, path, _DAY).text for site, path in places]
    texts += [html_page("Kettle", body, links=["/pricing", _LINKS[1]]) for body in _BODIES]
    return [text.encode() for text in texts]


def corpus_pages(corpus: Path | None) -> list[bytes]:
    return [gzip.decompress(packed) for packed in _files(corpus, "*/*.html.gz")]


def _files(corpus: Path | None, pattern: str) -> list[bytes]:
    paths = sorted(corpus.glob(pattern)) if corpus else []
    return [path.read_bytes() for path in paths if path.is_file()]
