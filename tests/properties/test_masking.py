"""A secret's value is planted in every free text that the cluster returns, and shown nowhere."""

import base64
import json
import random
import string

import pytest
from support import secrets
from support.followed import Followed
from support.hook import hook
from werkzeug import Request, Response

from dectl.watch.server import ROUTES

FREE_TEXT = {"reason", "message", "detail", "description", "status_message", "error", "body"}
FORMS = [
    str,
    repr,
    json.dumps,
    lambda value: value[:-4],
    lambda value: base64.b64encode(value.encode()).decode(),
]
COMMANDS = [
    *("plan", "drift", "status", "status --check", "apply --yes", "apply --yes --skip-secrets"),
    *("logs first", "traces first", "history pipeline/first --cluster", "rollback pipeline/first"),
]


def planted(node, text):
    if isinstance(node, list):
        return [planted(item, text) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: f"{part or ''} {text}"
        if key in FREE_TEXT and isinstance(part, str | None)
        else planted(part, text)
        for key, part in node.items()
    }


def planting(text):
    def middleware(app):
        @Request.application
        def answer(request):
            response = Response.from_app(app, request.environ)
            if response.is_json and response.data:
                response.data = json.dumps(planted(response.json, text))
            return response

        return answer

    return middleware


def crash(world, value):
    """Release an image that crashes, on a cluster whose `reason` then quotes the secret."""
    secrets.set_up(world).environ["KEY"] = value
    world.holds(images={"acme/indexer:bad": "crashes"})
    world.configure("reason-quotes-secrets")
    world.commit()
    world.apply()
    with world.document("functions/indexer.yaml") as function:
        function |= {"artifact_source": "acme/indexer", "image_tag": "bad"}
    world.commit()


@pytest.mark.parametrize("seed", range(len(FORMS)))
def test_no_output_holds_the_value(world, seed):
    draw = random.Random(seed)
    words = ["".join(draw.choices(string.ascii_letters + string.digits, k=14)) for _ in range(2)]
    value = draw.choice(["-", " ", "\n", '"', "<&>", "\\", "é", "%"]).join(words)
    text = FORMS[seed](value)
    crash(world, value)
    summary = world.scratch / "summary.md"
    actions = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    shown = [world.apply(code=3, tty=seed % 2 == 0).output]
    assert words[0] in world.ui.read("pipeline/first")["reason"]
    world.wrap(planting(text))
    for command in COMMANDS:
        output = draw.choice(["text", "json", "markdown"])
        shown.append(world.dectl(f"{command} -v -o {output}", env=actions).output)
    followed = Followed(world)
    with hook() as receiver:
        shown.append(
            world.dectl("watch --once -C ../clone", env={"DECTL_WEBHOOK_URL": receiver.url}).output
        )
        shown.append(json.dumps(list(receiver.posts.queue)))
    watcher = followed.start(apply=True)
    followed.round()
    served = {path: ROUTES[path](watcher.state, 0).get_data(as_text=True) for path in ROUTES}
    for each in (*shown, *served.values(), summary.read_text()):
        assert [piece for piece in (words[0], words[1][:10], text[4:18]) if piece in each] == []
    for each in (shown[0], shown[-1], served["/"], served["/status.json"], summary.read_text()):
        assert "(sensitive)" in each


def test_logs_are_left_out_by_a_run_that_does_not_know_what_they_may_quote(world):
    crash(world, "sent-earlier-Zq81")
    world.remove("pipelines/thumbnails.yaml")
    run = world.apply("--skip-secrets -o json", code=3, env={"KEY": ""})
    assert [each["error_logs"] for each in run.json["results"]] == [[], []]
    assert "logs-left-out" in run.codes
    assert "exited before" in world.dectl("logs first").output


@pytest.mark.parametrize("value", ["thumbnails", "nightly-reindex", "create"])
def test_a_value_that_is_also_a_name_leaves_the_plan_readable(world, value):
    secrets.set_up(world).environ["KEY"] = value
    actions = world.plan().actions
    assert actions["pipeline/thumbnails"] == actions["trigger/nightly-reindex"] == "create"
