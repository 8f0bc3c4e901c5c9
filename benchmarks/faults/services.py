"""The sheet, Gemini and the alerts' webhook, as the story has them."""

import json
import re
from collections import Counter
from contextlib import ExitStack
from datetime import timedelta

from benchmarks.faults.sites import Websites
from benchmarks.faults.story import Company, Story
from pipeline_defs.runtime.clock import system_clock
from testkit.stand_ins import gemini, sheets
from testkit.stand_ins.sites import Reply, Request, Site

_JUNK = "\x00 \ud800"
_RATE = re.compile(r"Guests who take (\w+) will owe us €([\d.]+)")
_LATENCY_SECS = 0.08
_MODEL_MISHAPS = {
    "Gemini 503": gemini.error(503, "UNAVAILABLE", f"Overloaded {_JUNK}"),
    "Gemini reset": Reply(hang_up=True, reset=True),
    "Gemini garbled": Reply(body=b"\x00\xff<html>", content_type="application/json"),
}


class Services:
    def __init__(self, story: Story, websites: Websites, stack: ExitStack) -> None:
        self.served: Counter[str] = Counter()
        # The day and title of each message that reached the webhook.
        self.messages: list[tuple[int, str]] = []
        self._story, self._websites, self._day = story, websites, 0
        self._asked: set[str] = set()
        today = system_clock().date()
        self._months = [today.replace(day=1) - timedelta(days=1), today]
        self._sheet = sheets.Sheet("Leads", {})
        self._sheets = stack.enter_context(sheets.SheetsStandIn())
        self._gemini = stack.enter_context(gemini.GeminiStandIn(delay_secs=_LATENCY_SECS))
        self._gemini.answer = self._answer
        self._webhook = stack.enter_context(Site())
        self._webhook.fallback = self._receive

    def variables(self) -> dict[str, str]:
        return self._gemini.variables | {
            "GOOGLE_SHEETS_URLS": self._sheets.add("trial" * 8, self._sheet),
            "GOOGLE_SHEETS_API_KEY": sheets.API_KEY,
            "SHEETS_BASE_URL": self._sheets.base_url,
            "PRICETRAIL_FIRST_MONTH": f"{self._months[0]:%Y-%m}",
            "PRICETRAIL_NOTIFY_URLS": f"json://127.0.0.1:{self._webhook.port}/alerts",
        }

    def begin(self, day: int) -> None:
        self._day = day
        self._asked.clear()
        rows = [row for each in self._story.companies(day) for row in self._rows(each)]
        header = ["Link", "Company", "Website", "Notes"]
        # A third of the rows stand in both months' tabs.
        self._sheet.tabs = {
            f"{self._months[0]:%B %Y}": [header, *rows[::3]],
            f"{self._months[1]:%B %Y}": [header, *rows],
        }
        is_down = day == self._story.sheets_down_on
        self._sheets.faults = [503, sheets.HANG_UP, 500] * 1000 if is_down else [503]

    def _rows(self, company: Company) -> list[list[str]]:
        """Each job ad is pasted twice, in two forms."""
        website = self._websites.origin(company) if company.gives_website else ""
        profile = f"https://www.linkedin.com/company/{company.slug}"
        links = []
        for job, _ in self._story.jobs(company, self._day):
            links.append(f"https://www.linkedin.com/jobs/view/{job}")
            links.append(f"de.linkedin.com/jobs/view/cook-at-{company.slug}-{job}?trk=a\x00")
        return [[f"{link} {profile}", company.name, website, f"Ask {_JUNK}"] for link in links]

    def _answer(self, call: gemini.Call) -> object:
        is_first = call.text not in self._asked
        self._asked.add(call.text)
        random, is_down = (
            self._story.random("model", call.text),
            self._day == self._story.gemini_down_on,
        )
        if is_down or (is_first and random.random() < 0.3):
            mishap = "Gemini 503" if is_down else random.choice(list(_MODEL_MISHAPS))
            self.served[mishap] += 1
            return _MODEL_MISHAPS[mishap]
        if "offers" in call.schema["properties"]:
            return {"offers": [_claim(rate) for rate in _RATE.finditer(call.text)]}
        question = json.loads(call.text)
        if "websites" in call.schema["properties"]:
            known = {each.name: each for each in self._story.companies(self._day)}
            return {"websites": [_JUNK, self._websites.origin(known[question["name"]])]}
        fact = question["facts"][0]
        return {"sentences": [{"text": f"{fact['text']} {_JUNK}", "facts": [fact["number"]]}]}

    def _receive(self, request: Request) -> Reply:
        title = json.loads(request.body)["title"]
        is_first = title not in self._asked
        self._asked.add(title)
        if is_first and self._story.random("webhook", title, self._day).random() < 0.2:
            self.served["webhook 500"] += 1
            return Reply(500, delay_secs=_LATENCY_SECS)
        self.messages.append((self._day, title))
        return Reply(delay_secs=_LATENCY_SECS)


def _claim(rate: re.Match[str]) -> dict[str, str]:
    return {"name": f"{rate[1]}\x00", "amount": rate[2], "currency": "EUR", "evidence": rate[0]}
