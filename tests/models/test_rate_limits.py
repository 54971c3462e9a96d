import pytest

from tests.support.provider import Response, chat, error


def from_google(quota):
    details = [
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota}]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "40s"},
    ]
    body = {"code": 429, "message": "Quota exceeded.", "status": "RESOURCE_EXHAUSTED", "details": details}
    return Response(status=429, error=[{"error": body}])


@pytest.mark.parametrize(
    ("limit", "seconds"),
    [
        (from_google("GenerateRequestsPerMinutePerProjectPerModel"), 40),
        (error(429, "Please retry in 57.5s."), 57.5),
        (error(429, "Please try again in 1m3s."), 63),
        (error(429, "Please try again in 250ms."), 0.25),
        (error(429, "Please retry after 12 seconds."), 12),
        (Response(status=429, error={}, headers={"retry-after-ms": "1500", "retry-after": "2"}), 1.5),
        (Response([{"error": {"code": "rate_limit_exceeded", "message": "Please try again in 9s."}}]), 9),
    ],
)
async def test_the_wait_that_a_provider_names_is_kept(connect, waits, limit, seconds):
    assert (await (await connect("gemini", limit, chat("Hi."))).ask("Go")).text == "Hi."
    assert waits == [seconds]


@pytest.mark.parametrize("message", ["Slow down.", "Please retry in 0s."])
async def test_the_attempts_outlast_a_limit_of_one_minute(connect, provider, waits, message):
    provider.respond = lambda _: chat("Hi.") if sum(waits) > 60 else error(429, message)
    assert (await (await connect("gemini")).ask("Go")).text == "Hi."


async def test_a_limit_that_never_lifts_ends_the_question(connect, provider, waits):
    provider.respond = lambda _: error(429, "Slow down.")
    assert (await (await connect("gemini")).ask("Go")).status == "failed"
    assert 60 < sum(waits) < 65


async def test_a_daily_quota_is_not_waited_for(connect, provider, waits):
    provider.respond = lambda _: from_google("GenerateRequestsPerDayPerProjectPerModel")
    assert ((await (await connect("gemini")).ask("Go")).status, waits) == ("failed", [])
