import json
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline_defs.cli.inspect import inspect_sitemap
from pipeline_defs.clients.web.response import Limits
from pipeline_defs.runtime.errors import InputError, PricetrailError
from testkit.stand_ins.sites import Reply, Site, urlset


def test_a_file_is_read_with_no_database_network_or_dagster():
    Path("a.xml").write_text(urlset(["/p/1"]))
    script = (
        "import sys; from pipeline_defs.cli.inspect import inspect_sitemap;"
        "inspect_sitemap(['a.xml'], 'https://shop.example/');"
        "assert not {'dagster', 'sqlalchemy', 'aiohttp'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert json.loads(done.stdout) == {
        "source": "a.xml",
        "kind": "urlset",
        "urls": ["https://shop.example/p/1"],
        "sitemaps": [],
        "complete": True,
        "problem": None,
    }


def test_a_missing_file_is_named_and_the_other_sources_are_still_read(capsys):
    Path("page.html").write_text("<html></html>")
    with Site() as site, pytest.raises(InputError, match=r"missing\.xml"):
        inspect_sitemap(["missing.xml", site.index("/a.xml"), "page.html"])
    index, page = map(json.loads, capsys.readouterr().out.splitlines())
    assert (index["kind"], index["sitemaps"]) == ("index", [site.url("/a.xml")])
    assert (page["kind"], page["complete"]) == (None, False)


def test_a_url_gets_a_sitemaps_time_and_not_a_pages(monkeypatch):
    monkeypatch.setattr("pipeline_defs.cli.inspect.SITEMAP_LIMITS", Limits(1000, 0.2))
    with Site() as site:
        site.fallback = lambda request: Reply(delay_secs=request.path.count("slow"))
        with pytest.raises(PricetrailError, match="was not fetched"):
            inspect_sitemap([site.url("/slow.xml")])
