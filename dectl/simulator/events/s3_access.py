"""Points function code at the simulator's buckets, and away from AWS."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from dectl.simulator.events.buckets import Buckets
from dectl.simulator.events.code import Attempt, Code, Event, Instance
from dectl.simulator.server import HOST

PLACEHOLDER = "{s3}"
_DEFAULTS = {
    "AWS_ENDPOINT_URL": PLACEHOLDER,
    "AWS_ACCESS_KEY_ID": "simulated",
    "AWS_SECRET_ACCESS_KEY": "simulated",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_REGION": "us-east-1",
}
_ON_THIS_MACHINE = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/|$)")
_FORCED = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false"}


def leads_away(name: str, value: str) -> bool:
    """Whether a manifest's variable would send a default client to the cluster's real storage."""
    return name.startswith("AWS_ENDPOINT_URL") and not _ON_THIS_MACHINE.match(value)


@dataclass(frozen=True)
class WithS3:
    """Runs function code with the address of the simulator's buckets in place of `{s3}`.

    Wrap the processes directly in this, so that it sees every variable and secret.
    """

    code: Code
    buckets: Buckets

    def start(self, instance: Instance) -> Attempt | None:
        return self.code.start(self._connected(instance))

    def call(self, instance: Instance, events: Sequence[Event], trace_id: str) -> Attempt:
        return self.code.call(self._connected(instance), events, trace_id)

    def _connected(self, instance: Instance) -> Instance:
        own = instance.environment
        given = (value for values in (own, *instance.secrets.values()) for value in values.values())
        if any(PLACEHOLDER in value for value in given):
            self.buckets.prepare()
        defaults = {name: value for name, value in _DEFAULTS.items() if not own.get(name)}
        direct = ",".join(filter(None, [own.get("no_proxy") or own.get("NO_PROXY"), HOST]))
        environment = {**own, **defaults, **_FORCED, "no_proxy": direct}
        secrets = {name: self._filled(keys) for name, keys in instance.secrets.items()}
        return replace(instance, environment=self._filled(environment), secrets=secrets)

    def _filled(self, values: Mapping[str, str]) -> dict[str, str]:
        url = self.buckets.function_url
        return {name: value.replace(PLACEHOLDER, url) for name, value in values.items()}
