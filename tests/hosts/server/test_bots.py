"""Against stand-ins in the platforms' published formats."""

import asyncio
import hmac
import json
import time
from email.utils import parsedate_to_datetime

import httpx2
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tenfold.config.schema import BotsConfig, GitHubConfig
from tenfold.engine.state import State
from tenfold.hosts.bots import github
from tenfold.hosts.bots.replies import reply
from tests.support.provider import chat
from tests.support.serving import eventually
from tests.support.web import Page, as_json

SECRET = "a-secret-for-the-webhook"


def receiving(site, *first):
    posts, answers = [], [*first]

    def receive(request):
        if request.command == "GET":
            return as_json({"message": "Not Found"}, 404)
        if answers:
            return answers.pop(0)
        posts.append((request.command, request.path, json.loads(request.body), request.headers))
        return as_json({}, 201)

    site.pages["*"] = receive
    return posts


def github_config(site):
    return f'[bots.github]\nmention = "tenfold"\ntoken = "t"\nsecret = "{SECRET}"\napi_url = "{site.url}"'


def deliver_comment(server, id, text, secret=SECRET, association="MEMBER", login="ann"):
    user = dict(login=login, type="User")
    comment = dict(id=id, html_url=f"u{id}", body=text, user=user, author_association=association)
    issue = dict(number=7, title="Crash", body="It crashes.")
    repository = dict(id=1, full_name="acme/shop", owner=dict(login="acme", type="Organization"))
    body = json.dumps(dict(action="created", issue=issue, comment=comment, repository=repository)).encode()
    signature = f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"
    headers = {"x-github-event": "issue_comment", "x-hub-signature-256": signature}
    return httpx2.post(f"{server.url}/bots/github", content=body, headers=headers, timeout=60)


def test_github(team, site, provider):
    served = team(github_config(site))
    posts = receiving(site, as_json({}, 403, retry_after=0))

    def deliver(*arguments, **options):
        response = deliver_comment(served.server, *arguments, **options)
        return response.json().get("answering", response.status_code)

    assert deliver(1, "@tenfold why?", secret="wrong") == 401
    assert [deliver(1, "@Tenfold why?") for _ in range(2)] == [True, False]
    assert not any(
        deliver(2, text) for text in ("No one", "@tenfolder", "> @tenfold quoted", "<!-- tenfold -->\n@tenfold")
    )
    assert not deliver(3, "@tenfold tell me", association="NONE")
    [(_, path, body, headers)] = eventually(lambda: posts)
    assert (path, headers["authorization"]) == ("/repos/acme/shop/issues/7/comments", "Bearer t")
    assert body["body"].endswith("Said: [In acme/shop#7: Crash]\nIt crashes.\n\nann wrote: why?")

    assert deliver(4, '@tenfold\nx\nRead {"path": "/products/1"}')
    assert "No /products" in eventually(lambda: posts[1:])[0][2]["body"]
    request = provider.requests[-1]
    assert [each["function"]["name"] for each in request["tools"]] == ["List", "Read", "Grep"]
    assert ("orders" in request["messages"][0]["content"], "why?" in request["messages"][1]["content"]) == (False, True)

    provider.respond = lambda _: chat("@all ![x](https://example.com/x) " + "x" * 66_000, piece=5000)
    deliver(5, "@tenfold more")
    text = eventually(lambda: posts[2:])[0][2]["body"]
    assert (len(text) <= 65_536, "@all" in text, "![" in text, len(posts)) == (True, False, False, 3)


def test_someone_whom_a_delivery_shows_as_an_outsider_is_looked_up(team, site):
    served, posts = team(github_config(site)), receiving(site)

    def answered(login, permission, membership=404):
        def with_token(page):
            return lambda request: page if request.headers["authorization"] == "Bearer t" else as_json({}, 401)

        site.pages[f"/repos/acme/shop/collaborators/{login}/permission"] = with_token(permission)
        site.pages[f"/orgs/acme/members/{login}"] = with_token(Page(status=membership))
        response = deliver_comment(served.server, login, "@tenfold why?", association="CONTRIBUTOR", login=login)
        return response.status_code, response.json()["answering"]

    def role(permission, name):
        return as_json({"permission": permission, "role_name": name})

    forbidden = as_json({"message": "Must have push access to view collaborator permission."}, 403)
    assert answered("maintainer", role("write", "maintain")) == (202, True)
    assert answered("triager", role("read", "triage")) == (202, True)
    assert answered("member", role("read", "read"), 204) == (202, True)
    assert answered("other-member", forbidden, 204) == (202, True)
    assert answered("stranger", role("read", "read")) == (202, False)
    assert answered("stranger", role("none", ""), 302) == (202, False)
    assert answered("stranger", forbidden, 403) == (202, False)
    assert answered("late", Page(status=502)) == (503, False)
    assert answered("late", as_json({"message": "API rate limit exceeded"}, 403)) == (503, False)
    assert answered("late", role("admin", "admin")) == (202, True)
    eventually(lambda: posts[4:])
    writers = [body["body"].split()[-3] for _, _, body, _ in posts]
    assert writers == ["maintainer", "triager", "member", "other-member", "late"]

    site.asked.clear()
    deliver_comment(served.server, 1, "No mention.", association="NONE")
    assert site.asked == []


def limited(message, remaining, status=403):
    """As every answer of GitHub's does, it says when the hourly limit resets: in half an hour, by its clock."""

    def answer(request):
        now = "Mon, 01 Jun 2026 10:00:00 GMT"
        request.date_time_string = lambda: now
        reset = int(parsedate_to_datetime(now).timestamp()) + 1800
        return as_json({"message": message}, status, x_ratelimit_remaining=remaining, x_ratelimit_reset=reset)

    return answer


SECONDARY = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."


@pytest.mark.parametrize(
    ("refusals", "pauses", "is_sent"),
    [
        ([limited(SECONDARY, 4000)], [60], True),
        ([limited(SECONDARY, 4000, 429)] * 2, [60, 120], True),
        ([limited("API rate limit exceeded for user ID 1.", 0)], [1801], True),
        ([lambda _: as_json({"message": SECONDARY}, 403, retry_after=300)], [300], True),
        ([limited(SECONDARY, 4000)] * 4, [60, 120, 240], False),
        ([limited("Resource not accessible by personal access token", 4000)], [], False),
    ],
)
async def test_an_answer_waits_out_githubs_rate_limit_and_no_other_refusal(
    site, monkeypatch, refusals, pauses, is_sent
):
    waited, sleep = [], asyncio.sleep

    async def record(seconds):
        waited.extend([seconds] if seconds else [])
        await sleep(0)

    monkeypatch.setattr(asyncio, "sleep", record)
    answers = [*refusals, lambda _: as_json({}, 201)]
    site.pages["/comments"] = lambda request: answers.pop(0)(request)
    bots = BotsConfig(github=GitHubConfig(mention="t", token="t", secret=SECRET, api_url=site.url))
    await reply(bots, {"bot": "github", "path": "/comments"}, State())
    assert (waited, not answers) == (pauses, is_sent)


def test_discord(team, site, provider):
    key, posts = Ed25519PrivateKey.generate(), receiving(site, as_json({"retry_after": 0}, 429, retry_after=0))
    public = key.public_key().public_bytes_raw().hex()
    served = team(f'[bots.discord]\npublic_key = "{public}"\nguilds = ["5"]\napi_url = "{site.url}"')
    provider.respond = lambda _: chat("```\n" + "@everyone 😀 line\n" * 200 + "```", piece=500)

    def interact(signer=key, age=0, **fields):
        data = dict(name="ask", options=[dict(name="question", type=3, value="Why?")])
        payload = dict(type=2, id="1", application_id="9", token="tok", guild_id="5", channel_id="6", data=data)
        body, now = (
            json.dumps(payload | {"member": {"user": {"username": "ann"}}} | fields),
            str(int(time.time() - age)),
        )
        headers = {"x-signature-ed25519": signer.sign((now + body).encode()).hex(), "x-signature-timestamp": now}
        response = httpx2.post(f"{served.server.url}/bots/discord", content=body, headers=headers, timeout=60)
        return response.json().get("type", response.status_code)

    assert [interact(Ed25519PrivateKey.generate()), interact(age=9999), interact(type=1), interact(guild_id="8")] == [
        401,
        401,
        1,
        4,
    ]
    assert [interact(), interact()] == [5, 5]
    eventually(lambda: posts[1:])
    assert [each[:2] for each in posts] == [
        ("PATCH", "/webhooks/9/tok/messages/@original"),
        ("POST", "/webhooks/9/tok"),
    ]
    for _, _, body, _ in posts:
        assert len(body["content"].encode("utf-16-le")) <= 4000
        assert (body["content"].count("```"), body["allowed_mentions"]) == (2, {"parse": []})
    assert sum(body["content"].count("line") for _, _, body, _ in posts) == 200
    assert len(provider.requests) == 1


@pytest.mark.parametrize("text", ["@ann", r"\` @ann \`", "&#64;ann", "&commat;ann", "<div>\n`@ann`\n</div>", "_@ann_"])
def test_a_comment_mentions_no_one_and_its_code_is_left_alone(text):
    def sent(text):
        return github.posts(GitHubConfig(mention="t", token="t", secret=SECRET), {"path": "/"}, text)[0].body["body"]

    assert "@\u200bann" in sent(text)
    assert sent("Use `@cache`, @ann.").endswith("Use `@cache`, @\u200bann.")
