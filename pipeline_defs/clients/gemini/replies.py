"""What the service's replies mean."""

import json
import re
from dataclasses import dataclass
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import BaseModel

from pipeline_defs.db.tables.base import storable
from pipeline_defs.db.tables.model import CallResult

if TYPE_CHECKING:
    from google.genai.types import GenerateContentResponse

Answer = TypeVar("Answer", bound=BaseModel)

_DEFAULT_PAUSE_SECS = 60
_LONGEST_PAUSE_SECS = 3600
_LONGEST_QUOTE = 200
_CHECK_KEY = "Check GEMINI_API_KEY and its project."
# Only the message tells these from a quota, whose own message also speaks of billing.
_OUT_OF_MONEY = re.compile(r"spend(ing)? (cap|limit)|credits? (are|is) depleted", re.IGNORECASE)


@dataclass(frozen=True)
class Reply(Generic[Answer]):
    result: CallResult
    reason: str = ""
    answer: Answer | None = None
    pause_secs: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    # No reply came, so the service may still be at work on the request.
    may_be_running: bool = False


def read_response(response: "GenerateContentResponse", schema: type[Answer]) -> Reply[Answer]:
    """The SDK raises nothing for a 200 that holds no answer."""
    result, reason, answer = _answer_in(response, schema)
    usage = response.usage_metadata
    sent, total = (usage.prompt_token_count, usage.total_token_count) if usage else (None, None)
    written = None if total is None else total - (sent or 0)
    return Reply(result, reason, answer, input_tokens=sent, output_tokens=written)


def _answer_in(
    response: "GenerateContentResponse", schema: type[Answer]
) -> tuple[CallResult, str, Answer | None]:
    if response.prompt_feedback and (block := response.prompt_feedback.block_reason):
        return CallResult.BLOCKED, f"The model refused the text ({block.value}).", None
    candidate = response.candidates[0] if response.candidates else None
    ending = candidate.finish_reason.value if candidate and candidate.finish_reason else "STOP"
    if ending in ("MAX_TOKENS", "CONTINUATION"):
        return CallResult.CUT_OFF, "The model's answer was cut off.", None
    if ending != "STOP":
        return CallResult.BLOCKED, f"The model withheld its answer ({ending}).", None
    parts = (candidate.content.parts if candidate and candidate.content else None) or []
    text = "".join(part.text or "" for part in parts if not part.thought)
    if not text.strip():
        return CallResult.EMPTY, "The model's answer was empty.", None
    try:
        return CallResult.ANSWERED, "", schema.model_validate(_cleaned(json.loads(text)))
    except (ValueError, RecursionError):
        return CallResult.OFF_SCHEMA, "The model's answer was not in the form asked for.", None


def _cleaned(value: object) -> object:
    """A stray NUL or half a character must not cost the whole answer."""
    if isinstance(value, dict):
        return {key: _cleaned(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_cleaned(each) for each in value]
    return storable(value) if isinstance(value, str) else value


def read_error(status: int, body: object, model: str) -> Reply[Any]:
    """`body` is the reply's JSON, with the key already blanked."""
    error = body.get("error") if isinstance(body, dict) else None
    error = error if isinstance(error, dict) else {}
    message = " ".join(storable(str(error.get("message") or "no reason given")).split())
    said = f"HTTP {status}: {message[:_LONGEST_QUOTE].rstrip('.')}"
    details = str(error.get("details"))
    if status in (HTTPStatus.TOO_MANY_REQUESTS, 402) and _OUT_OF_MONEY.search(message):
        mend = "Raise the spending cap or add credit in AI Studio."
        return Reply(CallResult.SPENDING_LIMIT, f"Gemini's budget is spent ({said}). {mend}")
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return _over_quota(details)
    if status >= 500 or status in (HTTPStatus.REQUEST_TIMEOUT, 499):
        return Reply(CallResult.UNAVAILABLE, f"Gemini is unavailable ({said}).")
    if status == HTTPStatus.NOT_FOUND:
        reason = f"Gemini has no model {model} ({said}). Set GEMINI_MODEL to a current one."
        return Reply(CallResult.NO_SUCH_MODEL, reason)
    # A bad key is a 400, and so is a country or an account that is not served.
    is_about_the_key = "API_KEY" in details or "API key" in message
    if (
        status in (401, 402, 403)
        or is_about_the_key
        or error.get("status") == "FAILED_PRECONDITION"
    ):
        return Reply(CallResult.BAD_KEY, f"Gemini refuses the key ({said}). {_CHECK_KEY}")
    return Reply(CallResult.REFUSED, f"Gemini refused the request ({said}).")


def _over_quota(details: str) -> Reply[Any]:
    # The quota's id decides, since a spent day can come with a delay of seconds.
    if "PerDay" in details:
        reason = "Gemini's quota for the day is spent until midnight Pacific."
        return Reply(CallResult.DAY_QUOTA, reason)
    delay = re.search(r"retryDelay\W+(\d+(?:\.\d+)?)s", details)
    secs = min(max(float(delay[1]), 1), _LONGEST_PAUSE_SECS) if delay else _DEFAULT_PAUSE_SECS
    reason = "Gemini's quota for the minute is spent. If this recurs, lower GEMINI_RPM."
    return Reply(CallResult.MINUTE_QUOTA, reason, pause_secs=secs)
