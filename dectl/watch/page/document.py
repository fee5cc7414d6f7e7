"""A watcher's state as HTML. Every value passes through the template's escaping."""

import base64
import hashlib
import json
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from dectl.commands.drift.view import REACHES
from dectl.model.address import Kind
from dectl.plan.compare.written import Reach
from dectl.watch.page.attention import banner, concerns
from dectl.watch.page.rows import RESULT_TONES, Tone, rows, waves
from dectl.watch.state import RoundResult, State, timestamp

_PACKAGE = "dectl.watch.page"
_ROUND_TONES = {
    RoundResult.IN_SYNC: Tone.GOOD,
    RoundResult.APPLIED: Tone.GOOD,
    RoundResult.OUT_OF_SYNC: Tone.WARN,
    RoundResult.INTERRUPTED: Tone.WARN,
    RoundResult.FAILED: Tone.BAD,
    RoundResult.ERROR: Tone.BAD,
}


def render(state: State, now: float) -> str:
    all_concerns = concerns(state, now)
    objects = rows(state)
    return _template().render(
        state=state,
        now=now,
        banner=banner(state, all_concerns, now),
        concerns=all_concerns,
        pipelines=[row for row in objects if row.status.address.kind is Kind.PIPELINE],
        others=[row for row in objects if row.status.address.kind is not Kind.PIPELINE],
    )


@cache
def policy() -> str:
    """The Content-Security-Policy: only the page's own style and script run."""
    return (
        f"default-src 'none'; style-src {_hash('page.css')}; script-src {_hash('page.js')}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    )


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader(_PACKAGE, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"timestamp": timestamp, "shown": _shown}
    environment.globals |= {
        "style": _asset("page.css"),
        "script": _asset("page.js"),
        "round_tones": _ROUND_TONES,
        "step_tones": RESULT_TONES,
        "Kind": Kind,
        "waves": waves,
        "reaches": REACHES,
        "Reach": Reach,
    }
    return environment.get_template("page.html")


def _shown(value: object) -> str:
    return "(absent)" if value is None else json.dumps(value, ensure_ascii=False)


def _asset(name: str) -> str:
    return (files(_PACKAGE) / "assets" / name).read_text(encoding="utf-8")


def _hash(name: str) -> str:
    digest = hashlib.sha256(_asset(name).encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"
