"""How many links have come how far."""

from collections.abc import Mapping
from dataclasses import dataclass

import sqlalchemy as sa

from pipeline_defs.reporting.outcomes import Outcome, Step, link_outcomes

STEP_LABELS = {
    Step.LINK: "Links",
    Step.COMPANY: "With a company",
    Step.WEBSITE: "With a website",
    Step.PAGES: "With tracked pages",
    Step.PRICES: "With prices",
}


@dataclass(frozen=True)
class Funnel:
    """Both hold every key, in order. A link counts at each step that it has reached."""

    steps: Mapping[Step, int]
    outcomes: Mapping[Outcome, int]


def steps_from(step: Step) -> list[Step]:
    """The `step` values of the links that have reached this one."""
    steps = list(Step)
    return steps[steps.index(step) :]


def funnel(conn: sa.Connection) -> Funnel:
    link = link_outcomes().c
    groups = conn.execute(
        sa.select(link.step, link.outcome, sa.func.count()).group_by(link.step, link.outcome)
    ).all()
    return Funnel(
        steps={
            step: sum(count for furthest, _, count in groups if furthest in steps_from(step))
            for step in Step
        },
        outcomes={
            outcome: sum(count for _, found, count in groups if found == outcome)
            for outcome in Outcome
        },
    )
