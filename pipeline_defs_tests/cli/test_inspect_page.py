import gzip
import json
import subprocess
import sys

import pytest

from pipeline_defs.cli.inspect import inspect_page
from pipeline_defs.runtime.errors import InputError
from pipeline_defs_tests.extraction.pages import BUTTON, page
from testkit.stand_ins.gemini import GeminiStandIn

HTML = page(f'<p class="price">$24.990</p>{BUTTON}', lang="es").encode()


def printed(capsys):
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_each_file_gives_a_line_and_the_url_gives_the_country(tmp_path, capsys):
    (tmp_path / "a.html").write_bytes(b"<h1>About us</h1>")
    (tmp_path / "b.html.gz").write_bytes(gzip.compress(HTML))
    inspect_page(["a.html", "b.html.gz"], url="https://tienda.cl/tetera")
    about, kettle = printed(capsys)
    assert (about["source"], about["outcome"], about["offers"]) == ("a.html", "no_price", [])
    assert [(o["amount"], o["currency"]) for o in kettle["offers"]] == [("24990", "CLP")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(None, "bad.html cannot be read", id="missing"),
        pytest.param(gzip.compress(HTML)[:-20], "damaged gzip", id="cut short"),
        pytest.param(gzip.compress(bytes(11 * 2**20), 1), "limit of 10 MiB", id="too large"),
    ],
)
def test_a_bad_file_is_named_and_costs_no_other(tmp_path, capsys, content, message):
    (tmp_path / "good.html").write_bytes(HTML)
    if content:
        (tmp_path / "bad.html").write_bytes(content)
    with pytest.raises(InputError, match=message):
        inspect_page(["bad.html", "good.html"])
    assert [line["source"] for line in printed(capsys)] == ["good.html"]


def test_the_model_needs_a_key():
    with pytest.raises(InputError, match="GEMINI_API_KEY"):
        inspect_page(["a.html"], model=True)


def test_only_with_the_flag_is_the_model_asked(tmp_path, capsys, monkeypatch, database_url):
    story = "Ours for years, and now it can be yours, for the modest sum of €45 or a good trade."
    (tmp_path / "a.html").write_text(page(f"<p>{story}</p>{BUTTON}"))
    claim = {"name": "Trail Kettle", "amount": "45", "currency": "EUR", "evidence": story}
    with GeminiStandIn() as gemini:
        gemini.answer = lambda call: {"offers": [claim]}
        monkeypatch.setenv("GEMINI_API_KEY", gemini.key)
        monkeypatch.setenv("GEMINI_BASE_URL", gemini.url)
        monkeypatch.setenv("PRICETRAIL_MODEL_USE", "always")
        inspect_page(["a.html"])
        inspect_page(["a.html"], model=True)
    _, by_model = printed(capsys)
    assert len(gemini.calls) == 1
    assert [(o["amount"], o["method"]) for o in by_model["offers"]] == [("45", "model")]


def test_reading_a_file_imports_no_database_network_or_dagster(tmp_path, pytestconfig):
    (tmp_path / "a.html").write_bytes(HTML)
    script = f"""import sys
from pipeline_defs.cli.inspect import inspect_page
inspect_page([{str(tmp_path / "a.html")!r}])
print(*sys.modules)"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=pytestconfig.rootpath)
    line, modules = output.decode().splitlines()
    assert json.loads(line)["outcome"] == "priced"
    assert not {"dagster", "sqlalchemy", "psycopg", "aiohttp"} & set(modules.split())
