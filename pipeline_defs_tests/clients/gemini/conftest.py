import pytest

from testkit.stand_ins.gemini import GeminiStandIn


@pytest.fixture
def service():
    with GeminiStandIn() as stand_in:
        stand_in.answer = lambda call: {"word": call.text}
        yield stand_in
