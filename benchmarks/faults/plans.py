"""The trial's two sizes."""

from dataclasses import dataclass

from benchmarks.faults.siege import Blow, Strike
from benchmarks.faults.steps import CORRECTIONS, INTAKE, STAGES, STEPS
from benchmarks.faults.story import Story
from pipeline_defs.stages import Stage


@dataclass(frozen=True)
class Plan:
    """More days than `days` are played if some strikes found no work to land on."""

    story: Story
    strikes: list[Strike]
    days: int
    lease_secs: int
    endless_drips: int

    @property
    def has_commands(self) -> bool:
        return any(strike.is_on_command for strike in self.strikes)


def full_plan(seed: int) -> Plan:
    story = Story(
        seed,
        companies_a_day=12,
        products_a_site=4,
        links_a_company=10,
        sheets_down_on=2,
        gemini_down_on=3,
    )
    strikes = [
        *[Strike(step, Blow.KILL) for step in STEPS] * 7,
        Strike(Stage.PRICE_CHECK, Blow.KILL),
        *[Strike(step, Blow.KILL, is_on_command=True) for step in (INTAKE, *STAGES)] * 2,
        *(Strike(stage, Blow.FREEZE) for stage in STAGES),
        *(Strike(step, Blow.CRASH) for step in (INTAKE, Stage.SITEMAP_IMPORT, Stage.PRICE_CHECK)),
        *(Strike(step, Blow.RESTART) for step in (Stage.COMPANY, Stage.MODEL_READ, Stage.ALERT)),
        Strike(CORRECTIONS, Blow.CRASH),
        Strike(Stage.PRICE_CHECK, Blow.RESTART, is_on_command=True),
        Strike(Stage.DEEP_SCAN, Blow.CRASH, is_on_command=True),
    ]
    return Plan(story, strikes, days=6, lease_secs=5, endless_drips=1)


def short_plan(seed: int) -> Plan:
    story = Story(
        seed,
        companies_a_day=4,
        products_a_site=3,
        links_a_company=5,
        sheets_down_on=1,
        gemini_down_on=1,
    )
    strikes = [
        *(Strike(step, Blow.KILL) for step in STEPS),
        Strike(Stage.BRIEF, Blow.FREEZE),
        Strike(Stage.PRICE_CHECK, Blow.CRASH),
        Strike(Stage.SITEMAP_IMPORT, Blow.RESTART),
    ]
    return Plan(story, strikes, days=2, lease_secs=2, endless_drips=0)
