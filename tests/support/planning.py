"""Git and a cluster as plain values, for tests of the planner that need no server and no files.

before = git(function("f"), pipeline("p", "function/f"))
plan(git(function("f", image_tag="2")), edited(applied(before), "function/f"), prune=True)
"""

from dataclasses import replace

from dectl.model.address import Address, Kind, vrn
from dectl.model.canonical import digest
from dectl.model.cluster.images import ImageCheck
from dectl.model.cluster.observed import Live, Observed, Pin, Platform, State, Status
from dectl.model.diagnostics import Location
from dectl.model.files.desired import Declared, DeclaredSecret, Desired, SecretValues
from dectl.model.files.settings import WhyMissing
from dectl.model.forms.pipeline import Place
from dectl.model.record import Cause, Hold, name_key, record_name
from dectl.model.stamp import Commit, Owner
from dectl.plan.change import PlanOptions
from dectl.plan.changes.secrets import declared_secrets, fingerprints
from dectl.plan.facts import Declarations, Facts, Tenant, Traffic
from dectl.plan.images import new_images
from dectl.plan.planner import build_plan, draft_changes

US, THEM = Owner("us", "prod"), Owner("them", "prod")
_NAMESPACES = frozenset({"dev", "other"})
_PLACES = frozenset(Place("sim", namespace) for namespace in _NAMESPACES)
EMPTY = Observed(Platform({"sim": _NAMESPACES}, {"sim": _PLACES}, None), {})
LACKED = "b" * 12
"""A commit that no project has in its history."""
_FILE = Location("objects.yaml")


def function(name, **fields):
    image = {"container_registry": "sim", "artifact_source": name, "image_tag": "1"}
    return _declared(Kind.FUNCTION, name, image | fields)


def schedule(name, **fields):
    return _declared(
        Kind.TRIGGER, name, {"type": "Schedule", "cron_schedule": "0 3 * * *"} | fields
    )


def element(name, **fields):
    source = {"type": "Element", "source_bucket": "in", "events": ["ObjectCreated:*"]}
    return _declared(Kind.TRIGGER, name, source | fields)


def pipeline(name, *uses, **fields):
    """`uses` holds the addresses of its functions, triggers and secrets."""

    def named(kind):
        return [each.name for each in map(Address.parse, uses) if each.kind is kind]

    manifest = {
        "config": {"secrets": named(Kind.SECRET)},
        "triggers": [{"name": n, "vrn": vrn("triggers", n)} for n in named(Kind.TRIGGER)],
        "function_deployments": [
            {"name": n, "function_vrn": vrn("functions", n)} for n in named(Kind.FUNCTION)
        ],
    }
    where = {"kubernetes_cluster_vrn": vrn("kubernetes-clusters", "sim"), "namespace": "dev"}
    return _declared(Kind.PIPELINE, name, where | {"manifest": manifest} | fields)


def registry(name, url):
    """It has a login, whose values no file declares."""
    where = {"kubernetes_cluster_vrn": vrn("kubernetes-clusters", "sim"), "namespace": "dev"}
    fields = {"url": url, "primary_kubernetes_cluster": where, "auth_type": "password"}
    return _declared(Kind.REGISTRY, name, fields)


def secret(name, value="1"):
    return DeclaredSecret(name, _FILE, lambda: SecretValues({"KEY": value}))


def git(*declared, owner=US, commit="a" * 12, **settings):
    """`settings` are further fields of `Desired`, such as `protect`."""
    objects = {each.address: each for each in declared if isinstance(each, Declared)}
    secrets = {each.name: each for each in declared if isinstance(each, DeclaredSecret)}
    return Desired(owner, objects, secrets, Commit(commit), **settings)


def plan(desired, cluster=EMPTY, *, tenant=None, busy=(), failing=(), images=None, **options):
    """`busy` and `failing` name pipelines, and stand for what their traces show.

    `images` is what the registry says of each new image of function/f.
    """
    if options.get("rollback"):
        desired = desired.for_rollback(desired.lifecycle.moved)
    declarations, options = Declarations(desired), PlanOptions(**options)
    in_use = declared_secrets(desired, declarations.mentioned) if options.sends_secrets else {}
    values = {address: each.values for address, each in in_use.items()}
    facts = Facts(
        declarations,
        cluster,
        options,
        values,
        fingerprints(desired, values),
        skipped_files={
            address: file
            for address in cluster.objects.keys() - desired.objects.keys()
            if (file := desired.skipped_file_with(address.name))
        },
        missing_commits={LACKED: WhyMissing.NOT_IN_CLONE},
        tenant=tenant or Tenant(cluster),
        traffic=Traffic(_pipelines(busy), _pipelines(failing)),
    )
    if images:
        new = (image for c in draft_changes(facts).changes for image in new_images(c, facts))
        checks = {each: ImageCheck("f", images) for each in new if each.function.name == "f"}
        facts = replace(facts, image_checks=checks)
    return build_plan(draft_changes(facts))


def applied(desired, cluster=EMPTY, **options):
    """The cluster once every write that is not blocked has been made, and is Ready."""
    for rolls in (False, True):  # pipelines are planned again, when their pins are known
        for change in plan(desired, cluster, **options).changes:
            if change.write and not change.block and change.rolls == rolls:
                cluster = _written(cluster, change)
    return cluster


def altered(cluster, address, **fields):
    """Set fields of one `Live`, such as its `status` or `stamp`."""
    live = replace(cluster.objects[Address.parse(address)], **fields)
    return replace(cluster, objects={**cluster.objects, live.address: live})


def edited(cluster, address, **fields):
    """As in the Web UI, which keeps the stamp. A field set to None is taken out."""
    live = cluster.objects[Address.parse(address)]
    fields = fields or {"description": "by hand"}
    spec = {key: value for key, value in (live.spec | fields).items() if value is not None}
    return altered(cluster, address, spec=spec, deployed=live.deployed and spec)


def restamped(cluster, address, **fields):
    stamp = cluster.objects[Address.parse(address)].stamp
    return altered(cluster, address, stamp=replace(stamp, **fields))


def unstamped(cluster, address):
    return altered(cluster, address, stamp=None)


def holding(cluster, desired, address, *, image=True):
    """Record that what Git asks of this pipeline has failed its events, with its new images."""
    (change,) = (each for each in plan(desired, cluster).changes if str(each.address) == address)
    attempt, record = change.attempt, cluster.record_of(desired.owner)
    hold = Hold(name_key(change.address), attempt.content, attempt.secrets, Cause.EVENTS)
    images = [
        replace(hold, image=key, function=name_key(attempt.images[key].function))
        for key in attempt.arriving
    ]
    record = record.with_holds([*record.holds, *(images if image and images else [hold])])
    return replace(cluster, records={record_name(desired.owner): record})


def _pipelines(names):
    return frozenset(Address(Kind.PIPELINE, name) for name in names)


def _declared(kind, name, fields):
    return Declared(Address(kind, name), {"name": name} | fields, lambda _: _FILE)


def _written(cluster, change):
    address, spec = change.address, change.write.spec
    revision = (change.live.revision if change.live else 0) + (change.adds_revision or change.rolls)
    stamp = replace(change.write.stamp, digest=digest(spec, change.write.ignored))
    live = Live(address, str(address), spec, stamp, revision, Status(State.READY))
    if change.rolls:
        live = replace(live, deployed=spec, deployed_revision=revision)
    image = {Pin(address, revision): spec} if change.adds_revision else {}
    return replace(
        cluster, objects={**cluster.objects, address: live}, images={**cluster.images, **image}
    )
