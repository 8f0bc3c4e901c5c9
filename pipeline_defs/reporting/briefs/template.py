"""A brief without the model: one sentence for each kind of news."""

from collections import defaultdict

from pipeline_defs.db.tables.reporting import NewsKind
from pipeline_defs.reporting.briefs.facts import Dossier
from pipeline_defs.reporting.briefs.news import WINDOW
from pipeline_defs.reporting.wording import counted, day

_TOPICS = {
    NewsKind.JOB: ("Hiring", "job ad"),
    NewsKind.POST: ("Posts", "post"),
    NewsKind.LAUNCH: ("Launches", "new page"),
    NewsKind.PRICE: ("Prices", "change"),
}


def total(dossier: Dossier, kind: NewsKind) -> str:
    return f"{counted(dossier.totals[kind], _TOPICS[kind][1])} in {WINDOW.days} days"


def from_template(dossier: Dossier) -> str:
    sentences = [_sentence(dossier, kind) for kind in NewsKind]
    quiet = f"No news in the {WINDOW.days} days to {day(dossier.as_of)}."
    return " ".join(filter(None, sentences)) or quiet


def _sentence(dossier: Dossier, kind: NewsKind) -> str | None:
    # Untitled links of one day read alike, so they share a clause.
    marks: defaultdict[str, list[str]] = defaultdict(list)
    for fact in dossier.facts:
        if fact.kind is kind:
            marks[fact.text].append(f"[{fact.number}]")
    if not marks:
        return None
    heading = _TOPICS[kind][0]
    if dossier.totals[kind] > len(marks):
        heading += f" ({total(dossier, kind)}), most recently"
    clauses = [f"{text} {''.join(numbers)}" for text, numbers in marks.items()]
    return f"{heading}: {'; '.join(clauses)}."
