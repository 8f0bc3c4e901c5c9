"""Slows the guessing of PRICETRAIL_TOKEN."""

import threading
from collections import Counter
from datetime import datetime
from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.requests import Request

from pipeline_defs.dashboard.access import Token

_WRONG_GUESSES_A_MINUTE = 10


class TooManyGuessesError(HTTPException):
    def __init__(self) -> None:
        message = "Too many wrong passwords have come from your address. Try again in a minute."
        super().__init__(HTTPStatus.TOO_MANY_REQUESTS, message, {"Retry-After": "60"})


class Throttle:
    """Counts each address's wrong passwords, and forgets them all when the minute ends."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._minute: datetime | None = None
        self._wrong: Counter[str] = Counter()

    def try_password(self, request: Request, token: Token, password: str, now: datetime) -> bool:
        """Past the limit the right one is refused too, or the answer would still give it away."""
        address = request.client.host if request.client else ""
        minute = now.replace(second=0, microsecond=0)
        with self._lock:
            if minute != self._minute:
                self._minute, self._wrong = minute, Counter()
            if self._wrong[address] >= _WRONG_GUESSES_A_MINUTE:
                raise TooManyGuessesError
            is_right = token.matches(password)
            if not is_right:
                self._wrong[address] += 1
            return is_right
