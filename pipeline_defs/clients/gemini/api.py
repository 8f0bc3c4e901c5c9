"""Makes single requests through Google's SDK, and classifies their replies.

The SDK takes over a second to import, so `client` imports this module at the first request.
"""

import asyncio
import json
import re
from collections.abc import Awaitable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Generic, TypeVar

import aiohttp
from google import genai
from google.genai import errors, types
from pydantic import BaseModel

from pipeline_defs.config.settings import Settings
from pipeline_defs.db.tables.base import storable
from pipeline_defs.db.tables.model import CallResult

_Schema = TypeVar("_Schema", bound=BaseModel)

_DEFAULT_PAUSE_SECS = 60
_LONGEST_PAUSE_SECS = 3600
_LONGEST_QUOTE = 200
_CHECK_KEY = "Check GEMINI_API_KEY and its project."
# Only the message tells these from a quota, whose own message also speaks of billing.
_OUT_OF_MONEY = re.compile(r"spend(ing)? (cap|limit)|credits? (are|is) depleted", re.IGNORECASE)
_T = TypeVar("_T")


@dataclass(frozen=True)
class ModelReply(Generic[_Schema]):
    result: CallResult
    reason: str = ""
    answer: _Schema | None = None
    pause_secs: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    # No reply came, so the service may still be at work on the request.
    may_be_running: bool = False


def _parse_response(
    response: types.GenerateContentResponse, schema: type[_Schema]
) -> ModelReply[_Schema]:
    """The SDK raises nothing for a 200 that holds no answer."""
    result, reason, answer = _answer_in(response, schema)
    usage = response.usage_metadata
    sent, total = (usage.prompt_token_count, usage.total_token_count) if usage else (None, None)
    written = None if total is None else total - (sent or 0)
    return ModelReply(result, reason, answer, input_tokens=sent, output_tokens=written)


def _answer_in(
    response: types.GenerateContentResponse, schema: type[_Schema]
) -> tuple[CallResult, str, _Schema | None]:
    if response.prompt_feedback and (block := response.prompt_feedback.block_reason):
        return CallResult.BLOCKED, f"The model refused the text ({block.value}).", None
    candidate = response.candidates[0] if response.candidates else None
    finish = candidate.finish_reason.value if candidate and candidate.finish_reason else "STOP"
    if finish in ("MAX_TOKENS", "CONTINUATION"):
        return CallResult.CUT_OFF, "The model's answer was cut off.", None
    if finish != "STOP":
        return CallResult.BLOCKED, f"The model withheld its answer ({finish}).", None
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


def _parse_error(status: int, body: object, model: str) -> ModelReply[Any]:
    """`body` is the reply's JSON, with the key already redacted."""
    error = body.get("error") if isinstance(body, dict) else None
    error = error if isinstance(error, dict) else {}
    message = " ".join(storable(str(error.get("message") or "no reason given")).split())
    quoted = f"HTTP {status}: {message[:_LONGEST_QUOTE].rstrip('.')}"
    details = str(error.get("details"))
    if status in (HTTPStatus.TOO_MANY_REQUESTS, 402) and _OUT_OF_MONEY.search(message):
        fix = "Raise the spending cap or add credit in AI Studio."
        return ModelReply(CallResult.SPENDING_LIMIT, f"Gemini's budget is spent ({quoted}). {fix}")
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return _over_quota(details)
    if status >= 500 or status in (HTTPStatus.REQUEST_TIMEOUT, 499):
        return ModelReply(CallResult.UNAVAILABLE, f"Gemini is unavailable ({quoted}).")
    if status == HTTPStatus.NOT_FOUND:
        reason = f"Gemini has no model {model} ({quoted}). Set GEMINI_MODEL to a current one."
        return ModelReply(CallResult.NO_SUCH_MODEL, reason)
    # A bad key is a 400, and so is a country or an account that is not served.
    is_about_the_key = "API_KEY" in details or "API key" in message
    if (
        status in (401, 402, 403)
        or is_about_the_key
        or error.get("status") == "FAILED_PRECONDITION"
    ):
        return ModelReply(CallResult.BAD_KEY, f"Gemini refuses the key ({quoted}). {_CHECK_KEY}")
    return ModelReply(CallResult.REFUSED, f"Gemini refused the request ({quoted}).")


def _over_quota(details: str) -> ModelReply[Any]:
    # The quota's id decides, since a spent day can come with a delay of seconds.
    if "PerDay" in details:
        reason = "Gemini's quota for the day is spent until midnight Pacific."
        return ModelReply(CallResult.DAY_QUOTA, reason)
    delay = re.search(r"retryDelay\W+(\d+(?:\.\d+)?)s", details)
    secs = min(max(float(delay[1]), 1), _LONGEST_PAUSE_SECS) if delay else _DEFAULT_PAUSE_SECS
    reason = "Gemini's quota for the minute is spent. If this recurs, lower GEMINI_RPM."
    return ModelReply(CallResult.MINUTE_QUOTA, reason, pause_secs=secs)


class GeminiApi:
    """Enforces no quota: ask through `GeminiClient`."""

    def __init__(self, settings: Settings, timeout_secs: float) -> None:
        assert settings.gemini_api_key, "callers check that there is a key"
        self._key = settings.gemini_api_key.get_secret_value()
        self._model = settings.gemini_model
        self._timeout_secs = timeout_secs
        # The SDK's own session raises a DeprecationWarning when it is made.
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), trust_env=True
        )
        # Only the beta API knows the `-latest` aliases and the previews.
        is_beta = self._model.endswith("-latest") or "preview" in self._model
        options = types.HttpOptions(
            aiohttp_client=self._session,
            base_url=settings.gemini_base_url,
            api_version="v1beta" if is_beta else "v1",
            # The SDK tells the service too, which then drops the request in time.
            timeout=round(timeout_secs * 1000),
            # Its own retries would pass uncounted.
            retry_options=types.HttpRetryOptions(attempts=1),
        )
        self._sdk = genai.Client(vertexai=False, api_key=self._key, http_options=options)

    async def close(self) -> None:
        await self._sdk.aio.aclose()
        await self._session.close()
        self._sdk.close()

    async def generate(
        self, instructions: str, text: str, schema: type[_Schema], deadline: float
    ) -> ModelReply[_Schema]:
        """`deadline` is a time on the event loop's clock."""
        config = types.GenerateContentConfig(
            system_instruction=instructions,
            response_mime_type="application/json",
            response_json_schema=schema.model_json_schema(),
            # Either of these would send further requests, uncounted.
            automatic_continuation=False,
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        )
        request = self._sdk.aio.models.generate_content(
            model=self._model, contents=text, config=config
        )
        response = await self._send(request, deadline)
        return response if isinstance(response, ModelReply) else _parse_response(response, schema)

    async def look_up_model(self) -> ModelReply[Any] | None:
        """What went wrong, if anything. This request counts against no quota."""
        deadline = asyncio.get_running_loop().time() + self._timeout_secs
        found = await self._send(self._sdk.aio.models.get(model=self._model), deadline)
        return found if isinstance(found, ModelReply) else None

    async def _send(self, request: Awaitable[_T], deadline: float) -> _T | ModelReply[Any]:
        """Returns errors as values, so that no traceback can carry the request and its key."""
        try:
            async with asyncio.timeout_at(deadline):
                return await request
        except errors.APIError as error:
            redacted = json.dumps(error.details, default=str).replace(self._key, "***")
            return _parse_error(error.code, json.loads(redacted), self._model)
        except TimeoutError:
            reason = f"Gemini did not answer within {self._timeout_secs:g} s."
            return ModelReply(CallResult.TIMED_OUT, reason, may_be_running=True)
        except aiohttp.ClientConnectorError:
            return ModelReply(CallResult.UNAVAILABLE, "No connection to Gemini could be made.")
        except (aiohttp.ClientError, OSError):
            reason = "The connection to Gemini broke off."
            return ModelReply(CallResult.UNAVAILABLE, reason, may_be_running=True)
        except (ValueError, TypeError, AttributeError):  # The SDK's, for a body of another shape.
            reason = "The reply was not Gemini's. Check GEMINI_BASE_URL and any proxy."
            return ModelReply(CallResult.UNAVAILABLE, reason)
