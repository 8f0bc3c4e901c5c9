"""Gemini's `generateContent` on loopback, which counts and enforces the limits itself.

    with GeminiStandIn(rpm=15) as gemini:
        gemini.answer = lambda call: {"websites": []}
        gemini.script(unavailable(), blocked())  # The next two replies.
        client = GeminiClient(gemini.configure(settings), db)

A request stays in flight for `delay_secs` whether or not its sender lives to see the reply.
"""

import json
import threading
import time
from dataclasses import dataclass

from pydantic import SecretStr

from testkit.stand_ins.sites import Reply, Site

KEY = "stand-in-gemini-key"
MODEL = "gemini-3.5-flash-lite"
_RPC = "type.googleapis.com/google.rpc"


@dataclass(frozen=True)
class Call:
    at: float  # time.monotonic()
    instructions: str
    text: str
    schema: dict
    body: dict


def as_json(body, status=200):
    return Reply(status, json.dumps(body), content_type="application/json")


def error(code, status, message, details=None):
    body = {"code": code, "message": message, "status": status}
    return as_json({"error": body | ({"details": details} if details else {})}, code)


def says(text, finish_reason="STOP", input_tokens=100):
    content = {"role": "model", "parts": [] if text is None else [{"text": text}]}
    written = len(text or "") // 4
    usage = {
        "promptTokenCount": input_tokens,
        "candidatesTokenCount": written,
        "totalTokenCount": input_tokens + written,
    }
    candidate = {"content": content, "finishReason": finish_reason}
    return as_json({"candidates": [candidate], "usageMetadata": usage})


def blocked():
    return as_json({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}})


def cut_off(text='{"offers": [{"na'):
    return says(text, "MAX_TOKENS")


def empty():
    return says(None)


def unavailable():
    return error(503, "UNAVAILABLE", "The model is in high demand. Try again later.")


def bad_key():
    details = [{"@type": f"{_RPC}.ErrorInfo", "reason": "API_KEY_INVALID"}]
    return error(400, "INVALID_ARGUMENT", "API key not valid.", details)


def no_such_model():
    return error(404, "NOT_FOUND", "This model is not found for this API version.")


def per_minute_quota(delay_secs=1):
    return over_quota(["Minute"], delay_secs)


def per_day_quota():
    """With a short delay, as the service sends it."""
    return over_quota(["Minute", "Day"], 8)


def over_quota(periods=(), delay_secs=None):
    ids = [f"GenerateRequestsPer{period}PerProjectPerModel-FreeTier" for period in periods]
    details = [
        {"@type": f"{_RPC}.QuotaFailure", "violations": [{"quotaId": each} for each in ids]},
        {"@type": f"{_RPC}.RetryInfo", "retryDelay": f"{delay_secs}s"},
    ]
    message = "You exceeded your current quota, please check your plan and billing details."
    return error(429, "RESOURCE_EXHAUSTED", message, details if periods else None)


class GeminiStandIn:
    """`answer` may return JSON data, text or a Reply. A limit of None is no limit."""

    def __init__(self, *, rpm=None, rpd=None, max_in_flight=None, delay_secs=0, window_secs=60):
        self.rpm, self.rpd, self.max_in_flight = rpm, rpd, max_in_flight
        self.delay_secs, self.window_secs = delay_secs, window_secs
        self.key, self.model = KEY, MODEL
        self.answer = lambda call: {}
        self.calls = []
        self.violations = []
        self.in_flight = self.peak_in_flight = 0
        self._scripted = []
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self.site = Site()
        self.site.fallback = self._reply_to
        self.url = self.site.origin

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._closing.set()
        self.site.close()

    @property
    def variables(self):
        return {"GEMINI_API_KEY": self.key, "GEMINI_BASE_URL": self.url}

    def configure(self, settings, **changes):
        ours = {"gemini_api_key": SecretStr(self.key), "gemini_base_url": self.url}
        return settings.model_copy(update=ours | changes)

    def script(self, *replies):
        self._scripted.extend(replies)

    def busiest_window(self):
        """The most requests that arrived within one window."""
        times = [call.at for call in self.calls]
        counts = (sum(start <= at < start + self.window_secs for at in times) for start in times)
        return max(counts, default=0)

    def _reply_to(self, request):
        if request.method == "GET":
            return self._refusal(request) or as_json({"name": f"models/{self.model}"})
        with self._lock:
            call = _read_call(request)
            self.calls.append(call)
            if refusal := self._refusal(request) or self._over_limit(call):
                return refusal
            scripted = self._scripted.pop(0) if self._scripted else None
            self.in_flight += 1
            self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
        try:
            self._closing.wait(self.delay_secs)
            answer = scripted or self.answer(call)
        finally:
            with self._lock:
                self.in_flight -= 1
        if isinstance(answer, Reply):
            return answer
        text = answer if isinstance(answer, str) else json.dumps(answer)
        return says(text, input_tokens=len(call.instructions + call.text) // 4)

    def _refusal(self, request):
        if request.headers.get("x-goog-api-key") != self.key:
            return bad_key()
        method = ":generateContent" if request.method == "POST" else ""
        return None if request.path == f"/v1/models/{self.model}{method}" else no_such_model()

    def _over_limit(self, call):
        recent = sum(call.at - each.at < self.window_secs for each in self.calls)
        limits = [
            ("rpd", self.rpd, len(self.calls), per_day_quota),
            ("rpm", self.rpm, recent, per_minute_quota),
            ("max_in_flight", self.max_in_flight, self.in_flight + 1, per_minute_quota),
        ]
        for name, limit, count, refusal in limits:
            if limit is not None and count > limit:
                self.violations.append(name)
                return refusal()
        return None


def _read_call(request):
    body = json.loads(request.body)
    config = body.get("generationConfig", {})
    return Call(
        at=time.monotonic(),
        instructions=_text_of([body.get("systemInstruction", {})]),
        text=_text_of(body["contents"]),
        schema=config.get("responseJsonSchema") or config.get("responseSchema"),
        body=body,
    )


def _text_of(contents):
    return "".join(part["text"] for content in contents for part in content.get("parts", []))
