"""Variables and secrets for function code that no cluster holds: a case's, or `simulate`'s."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from dectl.project import Environment
from dectl.simulator.cluster.telemetry import RUNTIME
from dectl.simulator.events.code import Attempt, Code, Event, Instance, Log

Secrets = Mapping[str, Mapping[str, str]]

_MISSING_BUCKET = (
    "The simulator does not have that bucket. Add it to the environment in dectl.yaml: "
    "simulate: {buckets: [NAME]}"
)


class CodeWithValues:
    """Runs function code with the given variables and secrets.

    Given values win over applied ones, and a declared key that has neither holds a dummy.
    Secrets are given by their names in the files, and code sees them as a cluster names them.
    The given values are made up and stand openly in files, so they are not masked.
    """

    def __init__(
        self,
        code: Code,
        environment: Environment,
        env: Mapping[str, str],
        secrets: Secrets,
        *,
        allow_hosts: Sequence[str] = (),
    ) -> None:
        self._code, self._env = code, env
        self._allow_hosts = (*environment.simulate.allow_hosts, *allow_hosts)
        self._renamed = {name: environment.owner.prefix + name for name in environment.secrets}
        self._given = self._as_on_cluster(secrets)
        self._dummies = {
            self._renamed[name]: {key: f"dummy-{key}" for key in secret.settings.get("entries", ())}
            for name, secret in environment.secrets.items()
        }
        self._from_files = tuple(
            self._renamed[name]
            for name, secret in environment.secrets.items()
            if "file" in secret.settings
        )

    def start(self, instance: Instance) -> Attempt | None:
        instance = self._with_values(instance)
        attempt = self._code.start(instance)
        return attempt and self._with_hints(attempt, instance)

    def call(self, instance: Instance, events: Sequence[Event], trace_id: str) -> Attempt:
        instance = self._with_values(instance)
        return self._with_hints(self._code.call(instance, events, trace_id), instance)

    def _with_values(self, instance: Instance) -> Instance:
        """A deployment gets only the secrets that it lists."""
        secrets = {
            name: {**self._dummies.get(name, {}), **applied, **self._given.get(name, {})}
            for name, applied in self._as_on_cluster(instance.secrets).items()
        }
        environment = {**instance.environment, **self._env}
        return replace(
            instance,
            environment=environment,
            secrets=secrets,
            open_secrets=self._from_files,
            allow_hosts=self._allow_hosts,
        )

    def _as_on_cluster(self, secrets: Secrets) -> Secrets:
        return {self._renamed.get(name, name): keys for name, keys in secrets.items()}

    def _with_hints(self, attempt: Attempt, instance: Instance) -> Attempt:
        hints = list(self._secret_hints(attempt.traceback, instance.secrets))
        if "NoSuchBucket" in (attempt.error or ""):
            hints.append(_MISSING_BUCKET)
        logs = (*attempt.logs, *(Log("WARN", hint, RUNTIME) for hint in hints))
        return replace(attempt, logs=logs)

    def _secret_hints(self, traceback: str, secrets: Secrets) -> Iterator[str]:
        """Why a lookup in `ctx.secrets` failed, which a KeyError does not say."""
        for name, real in self._renamed.items():
            if real in secrets and name != real and f"KeyError: {name!r}" in traceback:
                yield (
                    f'name_prefix renames the secret "{name}" to "{real}", as it will on a '
                    "cluster. Pass the code its name in a variable."
                )


def with_simulate_values(code: Code, environment: Environment) -> CodeWithValues:
    """The code with the values of the environment's `simulate`."""
    return CodeWithValues(code, environment, environment.simulate.env, environment.simulate.secrets)
