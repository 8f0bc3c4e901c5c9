"""Checks passwords against the tokens, and slows the guessing of them."""

import hmac
import threading
from http import HTTPStatus

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from pipeline_defs.config.settings import Settings
from pipeline_defs.dashboard.access import Role, tokens_of

_WRONG_GUESSES = RateLimitItemPerMinute(10)


class TooManyGuessesError(HTTPException):
    def __init__(self) -> None:
        message = "Too many wrong passwords have come from your address. Try again in a minute."
        super().__init__(HTTPStatus.TOO_MANY_REQUESTS, message, {"Retry-After": "60"})


class Throttle:
    def __init__(self) -> None:
        # Only wrong guesses count, so testing the limit and counting are two steps.
        self._lock = threading.Lock()
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    def try_password(
        self, request: HTTPConnection, settings: Settings, password: str
    ) -> Role | None:
        """Past the limit the right one is refused too, or the answer would still give it away."""
        address = request.client.host if request.client else ""
        offered = password.strip().encode(errors="replace")
        with self._lock:
            if not self._limiter.test(_WRONG_GUESSES, address):
                raise TooManyGuessesError
            for role, token in tokens_of(settings).items():
                if hmac.compare_digest(offered, token.encode(errors="replace")):
                    return role
            self._limiter.hit(_WRONG_GUESSES, address)
            return None
