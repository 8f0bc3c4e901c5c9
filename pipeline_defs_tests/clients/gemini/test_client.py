import asyncio
import time
import traceback
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa
from pydantic import BaseModel, SecretStr

from pipeline_defs.clients.gemini.client import (
    GeminiClient,
    ModelAnswerError,
    ModelUnavailableError,
    ModelWaitError,
    Timing,
    check_key,
)
from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.model import Purpose, model_calls, model_holds
from pipeline_defs.db.tables.upkeep import incidents
from pipeline_defs.db.tables.work import work_items
from pipeline_defs.work import quota
from pipeline_defs.work.queue import backlogs, enqueue
from testkit.stand_ins import gemini as replies
from testkit.stand_ins.sites import Reply

IMPATIENT = Timing(patience_secs=0)
UNFINISHED = {"finishReason": "CONTINUATION", "continuationToken": "bW9yZQ=="}


class Echo(BaseModel):
    word: str


def ask(gemini, text="hello", purpose=Purpose.PRICES):
    return gemini.ask(purpose, "Repeat the text.", text, Echo)


def rows(db, table):
    with db.begin() as conn:
        return conn.execute(table.select().order_by(*table.primary_key)).all()


async def wait_of(gemini, **options):
    with pytest.raises(ModelWaitError) as caught:
        await ask(gemini, **options)
    return caught.value


def secs_to_reset():
    now = datetime.now(UTC)
    return pytest.approx((quota.day_bounds(now)[1] - now).total_seconds(), abs=30)


async def test_an_answer_is_parsed_and_its_call_recorded(db, settings, service):
    settings = service.configure(settings)
    async with GeminiClient(settings, db) as gemini:
        assert await ask(gemini, "grüß") == Echo(word="grüß")
    [sent] = service.calls
    assert (sent.instructions, sent.schema["required"]) == ("Repeat the text.", ["word"])
    assert "tools" not in sent.body
    [call] = rows(db, model_calls)
    assert (call.purpose, call.result, call.input_tokens) == ("prices", "answered", 5)
    assert call.duration_secs > 0
    use = db.transact(quota.model_use_today, settings)
    assert (use.calls, use.budget, use.in_flight, use.held_reason) == (1, 500, 0, None)
    assert (use.tokens, use.by_result) == (5 + call.output_tokens, {"answered": 1})


async def test_without_a_key_or_when_forbidden_nothing_is_asked(db, settings, service):
    for each in (settings, service.configure(settings, model_use="never")):
        async with GeminiClient(each, db) as gemini:
            assert not gemini.is_available
            with pytest.raises(ModelAnswerError, match="off"):
                await ask(gemini)
    assert service.calls == rows(db, model_calls) == []


async def test_each_bad_reply_is_one_request_and_a_recorded_failure(db, settings, service):
    cases = [
        (replies.blocked(), ModelAnswerError, "blocked"),
        (replies.says(None, "SAFETY"), ModelAnswerError, "blocked"),
        (replies.cut_off('{"word": "whole"}'), ModelAnswerError, "cut_off"),
        (replies.as_json({"candidates": [UNFINISHED]}), ModelAnswerError, "cut_off"),
        (replies.empty(), ModelAnswerError, "empty"),
        (replies.as_json({}), ModelAnswerError, "empty"),
        (replies.says('{"word": 7}'), ModelAnswerError, "off_schema"),
        (replies.says("Sure!"), ModelAnswerError, "off_schema"),
        (replies.error(400, "INVALID_ARGUMENT", "Too long."), ModelAnswerError, "refused"),
        (replies.unavailable(), ModelUnavailableError, "unavailable"),
        (Reply(502, "<html>Bad gateway</html>"), ModelUnavailableError, "unavailable"),
        (Reply(200, "<html>Sign in</html>"), ModelUnavailableError, "unavailable"),
        (replies.as_json({"candidates": 7}), ModelUnavailableError, "unavailable"),
        (Reply(hang_up=True), ModelUnavailableError, "unavailable"),
    ]
    async with GeminiClient(service.configure(settings), db) as gemini:
        for reply, error, _ in cases:
            service.script(reply)
            with pytest.raises(error):
                await ask(gemini)
    assert len(service.calls) == len(cases)
    assert [call.result for call in rows(db, model_calls)] == [result for *_, result in cases]


async def test_a_request_that_timed_out_keeps_its_slot(db, settings, service):
    service.delay_secs = 30
    settings = service.configure(settings, max_concurrent_extractions=1)
    async with GeminiClient(settings, db, Timing(timeout_secs=0.3, patience_secs=0)) as gemini:
        with pytest.raises(ModelUnavailableError, match="did not answer"):
            await ask(gemini)
        wait = await wait_of(gemini)
    assert (wait.cause, wait.parked) == (quota.WaitCause.SLOT, False)
    assert [call.result for call in rows(db, model_calls)] == ["timed_out"]


@pytest.mark.parametrize(
    ("reply", "secs"), [(replies.per_minute_quota(34), 34), (replies.over_quota(), 60)]
)
async def test_a_per_minute_429_pauses_every_caller(db, settings, service, reply, secs):
    service.script(reply)
    for _ in range(2):
        async with GeminiClient(service.configure(settings), db) as gemini:
            wait = await wait_of(gemini)
        assert secs - 10 < wait.wait_secs <= secs
        assert not wait.parked
    assert len(service.calls) == 1


async def test_a_short_pause_is_sat_out(db, settings, service):
    service.script(replies.per_minute_quota(1))
    async with GeminiClient(service.configure(settings), db) as gemini:
        await wait_of(gemini)
        await ask(gemini)
    assert service.calls[1].at - service.calls[0].at >= 1


async def test_a_per_day_429_parks_until_the_reset_whatever_delay_it_gives(db, settings, service):
    service.script(replies.per_day_quota())
    async with GeminiClient(service.configure(settings), db, IMPATIENT) as gemini:
        waits = [await wait_of(gemini), await wait_of(gemini)]
    assert [(wait.parked, wait.wait_secs) for wait in waits] == [(True, secs_to_reset())] * 2
    assert len(service.calls) == 1


async def test_failed_calls_spend_the_budget_and_a_new_day_restores_it(db, settings, service):
    service.script(replies.unavailable())
    async with GeminiClient(service.configure(settings, gemini_rpd=2), db, IMPATIENT) as gemini:
        with pytest.raises(ModelUnavailableError):
            await ask(gemini)
        await ask(gemini)
        wait = await wait_of(gemini)
        assert (wait.parked, wait.wait_secs) == (True, secs_to_reset())
        yesterday = quota.day_bounds(datetime.now(UTC))[0] - timedelta(minutes=2)
        with db.begin() as conn:
            conn.execute(model_calls.update().values(slot_until=yesterday))
        await ask(gemini)
    assert len(service.calls) == 3


@pytest.mark.parametrize(
    ("change", "mend"),
    [
        ({"gemini_api_key": SecretStr("a-wrong-key")}, "GEMINI_API_KEY"),
        ({"gemini_model": "gemini-1.5-flash"}, "GEMINI_MODEL"),
    ],
)
async def test_a_bad_setup_stops_calls_once_until_it_is_fixed(db, settings, service, change, mend):
    async with GeminiClient(service.configure(settings, **change), db) as gemini:
        waits = await asyncio.gather(*(wait_of(gemini) for _ in range(3)))
        sent = len(service.calls)
        waits.append(await wait_of(gemini))
    assert len(service.calls) == sent
    assert all(wait.parked and mend in wait.reason for wait in waits)
    [incident] = rows(db, incidents)
    assert (mend in incident.message, incident.closed_at) == (True, None)

    with db.begin() as conn:
        enqueue(conn, Stage.MODEL_READ, 1, delay_secs=waits[0].wait_secs)
        conn.execute(work_items.update().values(waiting_for=waits[0].as_wait().reason))
        assert quota.wake_parked(conn, service.configure(settings, **change)) == 0
    async with GeminiClient(service.configure(settings), db) as gemini:
        assert db.transact(backlogs)[Stage.MODEL_READ].due == 1
        await ask(gemini)
    assert rows(db, incidents)[0].closed_at is not None


async def test_a_stop_ends_by_itself_and_never_shows_the_key(db, settings, service, caplog):
    service.script(replies.error(403, "PERMISSION_DENIED", f"api_key:{replies.KEY} is suspended."))
    async with GeminiClient(service.configure(settings), db) as gemini:
        wait = await wait_of(gemini)
        shown = [traceback.format_exception(wait), rows(db, incidents), rows(db, model_holds)]
        assert "suspended" in wait.reason
        assert replies.KEY not in f"{shown} {caplog.text}"
        assert wait.wait_secs == 6 * 3600
        with db.begin() as conn:
            conn.execute(model_holds.update().values(until=sa.func.now()))
        assert await ask(gemini) == Echo(word="hello")


@pytest.mark.parametrize(
    "message",
    [
        "Your project has exceeded its monthly spending cap.",
        "Your prepayment credits are depleted.",
    ],
)
async def test_a_spent_budget_parks_the_work_and_opens_an_incident(db, settings, service, message):
    service.script(replies.error(429, "RESOURCE_EXHAUSTED", message))
    async with GeminiClient(service.configure(settings), db) as gemini:
        waits = [await wait_of(gemini), await wait_of(gemini)]
    assert (len(service.calls), [wait.parked for wait in waits]) == (1, [True, True])
    [incident] = rows(db, incidents)
    assert message.rstrip(".") in incident.message
    assert "AI Studio" in incident.message


async def test_briefs_rank_behind_prices(db, settings, service):
    async with GeminiClient(service.configure(settings, gemini_rpd=5), db, IMPATIENT) as gemini:
        db.transact(enqueue, Stage.MODEL_READ, 1)
        assert (await wait_of(gemini, purpose=Purpose.BRIEF)).cause is quota.WaitCause.PRICE_WORK
        with db.begin() as conn:
            conn.execute(work_items.update().values(status="done"))
        for _ in range(4):
            await ask(gemini, purpose=Purpose.BRIEF)
        assert (await wait_of(gemini, purpose=Purpose.BRIEF)).parked
        assert (await wait_of(gemini, purpose=Purpose.WEBSITE)).parked
        await ask(gemini)


async def test_many_askers_wait_on_one_connection(db, settings, service):
    held = []
    sa.event.listen(db.engine, "checkout", lambda *_: held.append(db.engine.pool.checkedout()))
    settings = service.configure(settings, gemini_rpm=2)
    began = time.monotonic()
    async with GeminiClient(settings, db) as gemini:
        ends = await asyncio.gather(*(ask(gemini) for _ in range(60)), return_exceptions=True)
    waits = [end.wait_secs for end in ends if isinstance(end, ModelWaitError)]
    assert (len(service.calls), len(waits)) == (2, 58)
    assert all(60 - (time.monotonic() - began) <= secs <= 60 for secs in waits)
    assert max(held) <= 3  # The first in line, and the two calls being recorded.


def test_the_key_check_spends_no_quota(service):
    settings = service.configure(Settings())
    assert check_key(settings) is None
    service.model = "another"
    assert "GEMINI_MODEL" in check_key(settings)
    service.key = "another"
    assert "GEMINI_API_KEY" in check_key(settings)
    assert service.calls == []
    service.close()
    assert "No connection" in check_key(settings)


@pytest.mark.parametrize(
    ("now", "start", "hours"),
    [
        ("2026-08-17T06:59Z", "2026-08-16T07:00Z", 24),
        ("2026-03-08T12:00Z", "2026-03-08T08:00Z", 23),
        ("2026-11-01T12:00Z", "2026-11-01T07:00Z", 25),
    ],
)
def test_the_quota_day_is_the_pacific_one(now, start, hours):
    begins = datetime.fromisoformat(start)
    assert quota.day_bounds(datetime.fromisoformat(now)) == (
        begins,
        begins + timedelta(hours=hours),
    )


async def test_a_dead_holders_slot_comes_back_by_itself(db, settings, service):
    settings = service.configure(settings, max_concurrent_extractions=1)
    db.transact(quota.reserve, settings, Purpose.PRICES, slot_secs=1, window_secs=60)
    async with GeminiClient(settings, db) as gemini:
        await ask(gemini)
    abandoned, later = rows(db, model_calls)
    assert later.started_at >= abandoned.slot_until


async def test_a_nul_or_half_a_character_does_not_cost_the_answer(db, settings, service):
    service.answer = lambda call: {"word": "At\x00tic\ud800"}
    async with GeminiClient(service.configure(settings), db) as gemini:
        assert await ask(gemini) == Echo(word="Attic?")
