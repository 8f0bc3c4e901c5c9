"""Every setting, read from the environment and `.env`, and validated once at start."""

import ipaddress
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import platformdirs
from cronsim import CronSim, CronSimError
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    create_model,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from pipeline_defs.config.months import parse_month
from pipeline_defs.config.stages import Stage
from pipeline_defs.runtime.clock import system_clock
from pipeline_defs.runtime.errors import InputError

_Item = TypeVar("_Item")
_Model = TypeVar("_Model", bound=BaseModel)


def _split(value: object) -> object:
    if isinstance(value, str):
        return tuple(part.strip() for part in re.split(r"[,\n]", value) if part.strip())
    return value


def _absolute(path: Path) -> Path:
    return path.expanduser().absolute()


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise ValueError(f"there is no file at {path}")
    return path


def _http_url(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:  # Its message quotes the URL's password.
        raise ValueError("it is not a valid URL. Percent-encode any password in it") from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("it must be a URL that starts with http:// or https://")
    return url.rstrip("/")


def _currency_code(code: str) -> str:
    if not re.fullmatch("[A-Za-z]{3}", code):
        raise ValueError(f"{code!r} is not a currency's code, like USD or EUR")
    return code.upper()


def _postgres_url(url: SecretStr) -> SecretStr:
    if not re.match(r"postgres(ql)?(\+\w+)?://", url.get_secret_value()):
        raise ValueError("it must be a Postgres URL, like postgresql://user:secret@host/name")
    return url


def _month(text: str) -> str:
    try:
        parse_month(text, system_clock().date())
    except InputError as error:
        raise ValueError(str(error)) from error
    return text


def _past_month(month: str) -> str:
    is_key = re.fullmatch(r"(19|20)\d\d-(0[1-9]|1[0-2])", month)
    if not is_key or month > f"{system_clock():%Y-%m}":
        raise ValueError(f"{month!r} is not a month that has begun, written like 2024-01")
    return month


def _time_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError) as error:
        raise ValueError(f"{name!r} is not a time zone, like Europe/Berlin") from error
    return name


def _cron_line(line: str) -> str:
    if len(line.split()) != 5:
        raise ValueError(f"{line!r} is not a cron line of five fields, like */15 * * * *")
    try:
        CronSim(line, system_clock())
    except CronSimError as error:
        raise ValueError(f"{line!r} is not a cron line ({error})") from error
    return line


def _host_or_range(entry: str) -> str:
    try:
        if "/" in entry:
            ipaddress.ip_network(entry, strict=False)
    except ValueError as error:
        raise ValueError(f"{entry!r} is neither a host nor a CIDR range") from error
    return entry


_List = Annotated[tuple[_Item, ...], BeforeValidator(_split)]
_Month = Annotated[str, AfterValidator(_month)]
_Host = Annotated[str, AfterValidator(_host_or_range)]
_Cron = Annotated[str, AfterValidator(_cron_line)]
_Proxy = Annotated[
    SecretStr, AfterValidator(lambda url: SecretStr(_http_url(url.get_secret_value())))
]
_Path = Annotated[Path, AfterValidator(_absolute)]
_File = Annotated[_Path, AfterValidator(_existing)]
_Url = Annotated[str, AfterValidator(_http_url)]


class StageSettings(BaseModel):
    """How often a stage's sensor polls, how much a run claims, and how many run at once."""

    model_config = ConfigDict(frozen=True, alias_generator=str.upper, validate_by_name=True)

    interval_minutes: float = Field(default=0.1, gt=0, allow_inf_nan=False)
    batch_size: int = Field(ge=1)
    max_instances: int = Field(ge=1)


STAGE_DEFAULTS = {
    Stage.COMPANY: StageSettings(batch_size=25, max_instances=3),
    Stage.DEEP_SCAN: StageSettings(batch_size=25, max_instances=3),
    Stage.DOMAIN: StageSettings(batch_size=50, max_instances=3),
    Stage.DOMAIN_SITEMAP: StageSettings(batch_size=10, max_instances=1),
    Stage.SITEMAP_IMPORT: StageSettings(batch_size=20, max_instances=1),
    Stage.PAGE_CURATION: StageSettings(batch_size=10, max_instances=1),
    Stage.PRICE_CHECK: StageSettings(batch_size=200, max_instances=3),
    Stage.MODEL_READ: StageSettings(batch_size=50, max_instances=3),
    # No other stage waits for these two, so their sensors poll less often.
    Stage.ALERT: StageSettings(interval_minutes=0.25, batch_size=50, max_instances=1),
    Stage.SCREENSHOT: StageSettings(interval_minutes=0.5, batch_size=10, max_instances=1),
}


class Settings(BaseModel):
    """A field's variable is its name in capitals, unless it has an alias."""

    model_config = ConfigDict(
        frozen=True, alias_generator=str.upper, validate_by_name=True, allow_inf_nan=False
    )

    database_url: Annotated[SecretStr, AfterValidator(_postgres_url)] | None = None
    home: _Path = Field(
        default_factory=lambda: platformdirs.user_data_path("pricetrail"), alias="PRICETRAIL_HOME"
    )
    backup_dir: _Path | None = Field(default=None, alias="PRICETRAIL_BACKUP_DIR")
    demo: bool = Field(default=False, alias="PRICETRAIL_DEMO")
    log_format: Literal["text", "json"] = Field(default="text", alias="PRICETRAIL_LOG_FORMAT")

    google_sheets_urls: _List[str] = ()
    sheets_config: _File | None = None
    google_application_credentials: _File | None = None
    google_sheets_api_key: SecretStr | None = None
    sheets_base_url: _Url | None = None
    month_filter: _List[_Month] = ()
    first_month: Annotated[str, AfterValidator(_past_month)] = Field(
        default="2024-01", alias="PRICETRAIL_FIRST_MONTH"
    )

    scheduler_enabled: bool = True
    scheduler_hour: int = Field(default=8, ge=0, le=23)
    scheduler_minute: int = Field(default=0, ge=0, le=59)
    scheduler_timezone: Annotated[str, AfterValidator(_time_zone)] = "UTC"
    scheduler_interval_secs: int = Field(default=900, ge=1)
    scheduler_interval_hours: float = Field(default=6, gt=0)
    ingest_cron: _Cron | None = None
    celery_cron: _Cron | None = None
    run_on_startup: bool = True
    stages: Mapping[Stage, StageSettings] = STAGE_DEFAULTS
    lease_secs: float = Field(default=120, ge=1, alias="PRICETRAIL_LEASE_SECS")

    gemini_api_key: SecretStr | None = None
    gemini_model: str = "gemini-3.5-flash-lite"
    gemini_base_url: _Url | None = None
    gemini_rpm: int = Field(default=15, ge=1)
    gemini_rpd: int = Field(default=500, ge=0)
    max_concurrent_extractions: int = Field(default=10, ge=1)
    model_use: Literal["fallback", "never", "always"] = Field(
        default="fallback", alias="PRICETRAIL_MODEL_USE"
    )

    google_maps_api_key: SecretStr | None = None
    places_base_url: _Url | None = None
    places_monthly_limit: int = Field(default=1000, ge=0, le=10**9)
    wikidata_base_url: _Url | None = None
    wikidata_contact: str | None = Field(default=None, pattern=r"^[ -~]+$")
    guess_websites: bool = Field(default=True, alias="PRICETRAIL_GUESS_WEBSITES")

    host_delay_secs: float = Field(default=1, ge=0, alias="PRICETRAIL_HOST_DELAY_SECS")
    fetch_concurrency: int = Field(default=64, ge=1, alias="PRICETRAIL_FETCH_CONCURRENCY")
    max_items_per_site: int = Field(default=100, ge=1, alias="PRICETRAIL_MAX_ITEMS_PER_SITE")
    allow_hosts: _List[_Host] = Field(default=(), alias="PRICETRAIL_ALLOW_HOSTS")
    offline: bool = Field(default=False, alias="PRICETRAIL_OFFLINE")
    proxy: _Proxy | None = Field(default=None, alias="PRICETRAIL_PROXY")
    browser: _File | None = Field(default=None, alias="PRICETRAIL_BROWSER")
    browser_sandbox: bool = Field(default=True, alias="PRICETRAIL_BROWSER_SANDBOX")
    screenshots: bool = Field(default=True, alias="PRICETRAIL_SCREENSHOTS")

    currency: Annotated[str, AfterValidator(_currency_code)] = Field(
        default="USD", alias="PRICETRAIL_CURRENCY"
    )
    ecb_base_url: _Url | None = None

    notify_urls: SecretStr | None = Field(default=None, alias="PRICETRAIL_NOTIFY_URLS")
    weekly_report: bool = Field(default=False, alias="PRICETRAIL_WEEKLY_REPORT")
    token: SecretStr | None = Field(default=None, alias="PRICETRAIL_TOKEN")
    view_token: SecretStr | None = Field(default=None, alias="PRICETRAIL_VIEW_TOKEN")
    public_url: _Url | None = Field(default=None, alias="PRICETRAIL_PUBLIC_URL")
    dagster_url: _Url = Field(default="http://127.0.0.1:3000", alias="PRICETRAIL_DAGSTER_URL")
    dagster_public_url: _Url | None = Field(default=None, alias="PRICETRAIL_DAGSTER_PUBLIC_URL")
    celery_broker_url: SecretStr | None = None
    celery_result_backend: SecretStr | None = None

    @field_validator("view_token")
    @classmethod
    def _second_token(cls, token: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if token and info.data.get("token") in (None, token):
            raise ValueError("it limits nobody unless PRICETRAIL_TOKEN is set to another password")
        return token

    @property
    def data_folder(self) -> Path:
        """Where logs and backups go. The demo shares the private server, and nothing else."""
        return self.home / "demo" if self.demo else self.home

    @property
    def database_key(self) -> tuple[object, ...]:
        """Equal for settings that name the same database."""
        return (self.database_url,) if self.database_url else (self.home, self.demo)

    def secrets(self) -> list[str]:
        """The values that must never be shown."""
        return [value.get_secret_value() for _, value in self if isinstance(value, SecretStr)]


# Set for the processes of `up`, so that editing `.env` cannot change some of them and not others.
DOTENV_IS_READ = "_PRICETRAIL_DOTENV_IS_READ"

# The demo takes these from the user's environment, and nothing else.
_KEPT_BY_DEMO = (
    "PRICETRAIL_HOME",
    "PRICETRAIL_LOG_FORMAT",
    "PRICETRAIL_TOKEN",
    "PRICETRAIL_VIEW_TOKEN",
    "PRICETRAIL_DAGSTER_URL",
    "PRICETRAIL_BROWSER",
    "PRICETRAIL_SCREENSHOTS",
)
_DEMO = {
    "PRICETRAIL_DEMO": "true",
    "PRICETRAIL_OFFLINE": "true",
    "PRICETRAIL_ALLOW_HOSTS": "127.0.0.1",
    "PRICETRAIL_HOST_DELAY_SECS": "0",
    # Root can have no sandbox, and the demo reaches no site beyond this machine.
    "PRICETRAIL_BROWSER_SANDBOX": str(os.geteuid() != 0),
}


def _stage_variables(stage: Stage) -> list[tuple[str, str]]:
    """Each variable with the field that it sets. Of two for one field, the later wins."""
    prefixes = [stage.name, f"{stage.name}_SCHEDULER"]
    if stage in (Stage.COMPANY, Stage.DEEP_SCAN):
        prefixes.insert(0, "SITEMAP_SCHEDULER")
    fields = [name.upper() for name in StageSettings.model_fields]
    return [(f"{prefix}_{field}", field) for prefix in prefixes for field in fields]


class _Environment(BaseSettings):
    """Reads the environment over `.env`, as text.

    `Settings` is a separate model because the demo must drop the user's values before they are
    validated, and because `BaseSettings` would read the environment again whenever one is built.
    """

    # The extras are the other variables in `.env`, which `up` passes on to its child processes.
    model_config = SettingsConfigDict(
        env_file_encoding="utf-8-sig", case_sensitive=True, extra="allow"
    )


_VARIABLES = {str(field.alias) for field in Settings.model_fields.values()}
_STAGE_VARIABLES = {name for stage in STAGE_DEFAULTS for name, _ in _stage_variables(stage)}
_TEXT_FIELDS: dict[str, Any] = dict.fromkeys(_VARIABLES | _STAGE_VARIABLES, (str, ""))
_Variables = create_model("_Variables", __base__=_Environment, **_TEXT_FIELDS)


def load_settings() -> Settings:
    return parse_settings(read_variables())


def read_variables() -> dict[str, str]:
    """The variables that are set and not blank. The demo gets its own in place of the user's."""
    skips_dotenv = _is_demo(os.environ) or DOTENV_IS_READ in os.environ
    try:
        found = _Variables(_env_file=None if skips_dotenv else ".env")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f".env cannot be read as UTF-8 text: {error}") from error
    variables = {name: text for name, text in found if text.strip()}
    if _is_demo(variables):
        return {name: variables[name] for name in _KEPT_BY_DEMO if name in variables} | _DEMO
    return variables


def _is_demo(variables: Mapping[str, str]) -> bool:
    """As `Settings` will parse it, so that no spelling gives a demo with the user's database."""
    text = variables.get("PRICETRAIL_DEMO", "").strip()
    return bool(text) and _validate(Settings, {"PRICETRAIL_DEMO": text}, names={}).demo


def parse_settings(variables: Mapping[str, str]) -> Settings:
    values = {name: text.strip() for name, text in variables.items() if name in _VARIABLES}
    stages = {stage: _parse_stage(stage, variables) for stage in STAGE_DEFAULTS}
    return _validate(Settings, {**values, "STAGES": stages}, names={})


def _parse_stage(stage: Stage, variables: Mapping[str, str]) -> StageSettings:
    names = {field: name for name, field in _stage_variables(stage) if name in variables}
    given = {field: variables[name] for field, name in names.items()}
    return _validate(StageSettings, STAGE_DEFAULTS[stage].model_dump(by_alias=True) | given, names)


def _validate(model: type[_Model], values: Mapping[str, Any], names: Mapping[str, str]) -> _Model:
    """`names` gives the variable that an error names, where that is not the field's alias."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # Pydantic's own text quotes the input, which may be a secret.
        problems = [
            f"{names.get(str(problem['loc'][0]), problem['loc'][0])} is wrong: "
            f"{problem['msg'].removeprefix('Value error, ').rstrip('.')}."
            for problem in error.errors()
        ]
        raise InputError(
            f"{' '.join(problems)} Correct it in the environment or in .env."
        ) from None
