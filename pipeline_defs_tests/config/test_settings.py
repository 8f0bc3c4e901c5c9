import re
from pathlib import Path

import pytest

from pipeline_defs.config.settings import Settings, load_settings, parse_settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.runtime.errors import InputError

EXAMPLE = Path(__file__).parents[2] / ".env.example"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SCHEDULER_HOUR", "24"),
        ("SCHEDULER_TIMEZONE", "Mars/Olympus"),
        ("SCHEDULER_INTERVAL_HOURS", "inf"),
        ("INGEST_CRON", "every day"),
        ("CELERY_CRON", "61 * * * *"),
        ("MONTH_FILTER", "aug, smarch"),
        ("PRICETRAIL_FIRST_MONTH", "2999-01"),
        ("PRICETRAIL_MODEL_USE", "sometimes"),
        ("PRICETRAIL_ALLOW_HOSTS", "127.0.0.1/99"),
        ("MAX_CONCURRENT_EXTRACTIONS", "0"),
        ("SHEETS_CONFIG", "missing.yaml"),
        ("GEMINI_BASE_URL", "localhost"),
        ("PRICE_CHECK_SCHEDULER_BATCH_SIZE", "many"),
        ("SITEMAP_SCHEDULER_MAX_INSTANCES", "0"),
    ],
)
def test_a_wrong_setting_is_named(name, value):
    with pytest.raises(InputError, match=f"^{name} is wrong: "):
        parse_settings({name: value})


@pytest.mark.parametrize("name", ["DATABASE_URL", "PRICETRAIL_PROXY"])
@pytest.mark.parametrize(
    "url", ["mysql://me:hunter22@host", "http://me:[hunter22]@host", "http://me:hunter22＃@host"]
)
def test_a_wrong_secret_is_not_repeated(name, url):
    with pytest.raises(InputError) as caught:
        parse_settings({name: url})
    assert "hunter22" not in str(caught.value)


def test_two_stages_fall_back_to_the_sitemap_settings():
    stages = parse_settings(
        {"SITEMAP_SCHEDULER_BATCH_SIZE": "7", "DEEP_SCAN_SCHEDULER_BATCH_SIZE": "9"}
    ).stages
    sizes = [stages[s].batch_size for s in (Stage.COMPANY, Stage.DEEP_SCAN, Stage.SITEMAP_IMPORT)]
    assert sizes == [7, 9, 20]


def test_the_environment_wins_over_the_file_and_empty_means_unset(monkeypatch):
    Path(".env").write_text("\ufeffGEMINI_RPM=3\nGEMINI_RPD=4\nDATABASE_URL=\n")
    monkeypatch.setenv("GEMINI_RPM", "5")
    settings = load_settings()
    assert (settings.gemini_rpm, settings.gemini_rpd, settings.database_url) == (5, 4, None)


def test_a_blank_variable_unsets_the_files_value_and_lets_a_stages_fallback_apply(monkeypatch):
    Path(".env").write_text("GEMINI_API_KEY=mine\nSITEMAP_SCHEDULER_BATCH_SIZE=7\nGEMINI_RPM\n")
    monkeypatch.setenv("GEMINI_API_KEY", "")
    monkeypatch.setenv("COMPANY_SCHEDULER_BATCH_SIZE", " ")
    monkeypatch.setenv("DOMAIN_BATCH_SIZE", "8")
    monkeypatch.setenv("gemini_rpd", "1")
    settings = load_settings()
    assert (settings.gemini_api_key, settings.gemini_rpm, settings.gemini_rpd) == (None, 15, 500)
    assert [settings.stages[s].batch_size for s in (Stage.COMPANY, Stage.DOMAIN)] == [7, 8]


def test_a_file_that_is_not_utf8_is_named():
    Path(".env").write_text("GEMINI_RPM=3\n", encoding="utf-16")
    with pytest.raises(InputError, match=r"\.env cannot be read as UTF-8"):
        load_settings()


def test_the_demo_takes_none_of_the_users_data_or_keys(monkeypatch):
    Path(".env").write_text("GOOGLE_SHEETS_URLS=mine.csv\nSCHEDULER_HOUR=wrong\n")
    for name in ("GEMINI_API_KEY", "PRICETRAIL_NOTIFY_URLS", "DATABASE_URL", "CELERY_BROKER_URL"):
        monkeypatch.setenv(name, "postgresql://mine")
    monkeypatch.setenv("PRICETRAIL_DEMO", "true")
    settings = load_settings()
    assert (settings.secrets(), settings.google_sheets_urls, settings.offline) == ([], (), True)
    assert settings.data_folder == settings.home / "demo"


@pytest.mark.parametrize("spelling", ["true", "yes", "ON", "1"])
def test_no_way_of_asking_for_the_demo_keeps_the_users_database(spelling):
    Path(".env").write_text(f"PRICETRAIL_DEMO={spelling}\nDATABASE_URL=postgresql://mine\n")
    settings = load_settings()
    assert (settings.demo, settings.database_url) == (True, None)


def test_the_example_lists_every_setting_with_its_default():
    listed = dict(re.findall(r"^#([A-Z_]+)=(.*)$", EXAMPLE.read_text(), re.MULTILINE))
    assert {field.alias for field in Settings.model_fields.values()} - set(listed) == {"STAGES"}
    assert parse_settings({k: v for k, v in listed.items() if v}).model_dump() == dict(
        Settings().model_dump()
    )
