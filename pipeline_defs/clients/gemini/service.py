"""Single requests through Google's SDK. Importing this takes over a second, so it is done late."""

import asyncio
import json
from collections.abc import Awaitable
from typing import Any, TypeVar

import aiohttp
from google import genai
from google.genai import errors, types

from pipeline_defs.clients.gemini.replies import Answer, Reply, read_error, read_response
from pipeline_defs.db.tables.model import CallResult
from pipeline_defs.settings import Settings

_T = TypeVar("_T")


class Service:
    """Knows nothing of the limits: ask through `GeminiClient`."""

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
        self, instructions: str, text: str, schema: type[Answer], deadline: float
    ) -> Reply[Answer]:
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
        return response if isinstance(response, Reply) else read_response(response, schema)

    async def look_up_model(self) -> Reply[Any] | None:
        """What went wrong, if anything. This request counts against no quota."""
        deadline = asyncio.get_running_loop().time() + self._timeout_secs
        found = await self._send(self._sdk.aio.models.get(model=self._model), deadline)
        return found if isinstance(found, Reply) else None

    async def _send(self, request: Awaitable[_T], deadline: float) -> _T | Reply[Any]:
        """Faults become values, so that no traceback can carry the request and its key."""
        try:
            async with asyncio.timeout_at(deadline):
                return await request
        except errors.APIError as error:
            blanked = json.dumps(error.details, default=str).replace(self._key, "***")
            return read_error(error.code, json.loads(blanked), self._model)
        except TimeoutError:
            reason = f"Gemini did not answer within {self._timeout_secs:g} s."
            return Reply(CallResult.TIMED_OUT, reason, may_be_running=True)
        except aiohttp.ClientConnectorError:
            return Reply(CallResult.UNAVAILABLE, "No connection to Gemini could be made.")
        except (aiohttp.ClientError, OSError):
            reason = "The connection to Gemini broke off."
            return Reply(CallResult.UNAVAILABLE, reason, may_be_running=True)
        except (ValueError, TypeError, AttributeError):  # The SDK's, for a body of another shape.
            reason = "The reply was not Gemini's. Check GEMINI_BASE_URL and any proxy."
            return Reply(CallResult.UNAVAILABLE, reason)
