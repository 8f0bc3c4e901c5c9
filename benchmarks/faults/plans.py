"""The trial's two sizes."""

from dataclasses import dataclass

from benchmarks.faults.injector import Fault, Injection
from benchmarks.faults.steps import CORRECTIONS, INTAKE, STAGES, STEPS
from benchmarks.faults.story import Story
from pipeline_defs.config.stages import Stage


@dataclass(frozen=True)
class Plan:
    """More days than `days` are played if some injections found no work to interrupt."""

    story: Story
    injections: list[Injection]
    days: int
    lease_secs: int
    endless_drips: int

    @property
    def has_commands(self) -> bool:
        return any(injection.is_on_command for injection in self.injections)


def full_plan(seed: int) -> Plan:
    story = Story(
        seed,
        companies_a_day=12,
        products_a_site=4,
        links_a_company=10,
        sheets_down_on=2,
        gemini_down_on=3,
    )
    injections = [
        *[Injection(step, Fault.KILL) for step in STEPS] * 7,
        Injection(Stage.PRICE_CHECK, Fault.KILL),
        *[Injection(step, Fault.KILL, is_on_command=True) for step in (INTAKE, *STAGES)] * 2,
        *(Injection(stage, Fault.FREEZE) for stage in STAGES),
        *(
            Injection(step, Fault.CRASH)
            for step in (INTAKE, Stage.SITEMAP_IMPORT, Stage.PRICE_CHECK)
        ),
        *(
            Injection(step, Fault.RESTART)
            for step in (Stage.COMPANY, Stage.MODEL_READ, Stage.ALERT)
        ),
        Injection(CORRECTIONS, Fault.CRASH),
        Injection(Stage.PRICE_CHECK, Fault.RESTART, is_on_command=True),
        Injection(Stage.DEEP_SCAN, Fault.CRASH, is_on_command=True),
    ]
    return Plan(story, injections, days=6, lease_secs=5, endless_drips=1)


def short_plan(seed: int) -> Plan:
    story = Story(
        seed,
        companies_a_day=4,
        products_a_site=3,
        links_a_company=5,
        sheets_down_on=1,
        gemini_down_on=1,
    )
    injections = [
        *(Injection(step, Fault.KILL) for step in STEPS),
        Injection(Stage.BRIEF, Fault.FREEZE),
        Injection(Stage.PRICE_CHECK, Fault.CRASH),
        Injection(Stage.SITEMAP_IMPORT, Fault.RESTART),
    ]
    return Plan(story, injections, days=2, lease_secs=2, endless_drips=0)
