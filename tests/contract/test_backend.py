"""What dectl needs of any `Backend`."""

from dataclasses import replace

import pytest

from dectl.backend.protocol import BackendError, Conflict, Creates, Lease
from dectl.model.address import Kind
from dectl.model.canonical import as_asked
from dectl.model.cluster.observed import Pin, State

each_kind = pytest.mark.parametrize("kind", [Kind.FUNCTION, Kind.TRIGGER, Kind.PIPELINE])


@each_kind
def test_an_object_reads_back_as_saved_and_is_replaced_whole(tenant, kind):
    labels = {"description": "Größe: 100%", "tags": ["team:media"]}
    asked = tenant.spec(kind, **labels)
    created = tenant.save(kind, **labels)
    assert (as_asked(kind, created.spec, asked), created.stamp) == (asked, tenant.stamp)

    replaced = tenant.save(kind, created)
    assert as_asked(kind, replaced.spec, tenant.spec(kind)) == tenant.spec(kind)
    assert (replaced.guid, replaced.stamp) == (created.guid, tenant.stamp)


@each_kind
def test_a_name_is_taken_once(tenant, kind):
    tenant.save(kind)
    with pytest.raises(Conflict):
        tenant.save(kind)


@each_kind
def test_a_create_gives_what_a_read_does_and_refuses_a_taken_name(tenant, kind):
    if not isinstance(tenant.backend, Creates):
        pytest.skip("the backend has no `create`")
    if kind is Kind.PIPELINE:
        tenant.save(Kind.FUNCTION)
        tenant.save(Kind.TRIGGER)
    created = tenant.backend.create(tenant.address(kind), tenant.spec(kind), tenant.stamp)
    with pytest.raises(Conflict):
        tenant.backend.create(created.address, tenant.spec(kind, description="2"), tenant.stamp)
    assert tenant.find(kind) == created


@each_kind
def test_a_deleted_object_is_absent_and_may_be_deleted_again(tenant, kind):
    live = tenant.save(kind)
    tenant.remove(kind)
    tenant.backend.delete(live)
    assert tenant.backend.find(live.address, live.guid) is None


def test_a_name_is_matched_whole(tenant):
    address = tenant.save(Kind.FUNCTION).address
    assert tenant.backend.find(address._replace(name=address.name[:-1])) is None


def test_observe_gives_the_platform_and_only_what_is_wanted(tenant):
    pipeline = tenant.save(Kind.PIPELINE)
    observed = tenant.backend.observe(
        lambda address, stamp: address.kind is Kind.PIPELINE and stamp == tenant.stamp
    )
    assert observed.objects == {pipeline.address: pipeline}
    assert tenant.place.namespace in observed.platform.namespaces[tenant.place.cluster]
    assert tenant.place in observed.platform.registries[tenant.settings["CONTRACT_REGISTRY"]]


def test_a_new_image_adds_a_revision_and_keeps_the_old(tenant):
    old, new = tenant.settings["CONTRACT_TAG"], tenant.settings["CONTRACT_OTHER_TAG"]
    function = tenant.save(Kind.FUNCTION, tenant.save(Kind.FUNCTION), image_tag=new)
    images = tenant.backend.images([function])
    assert function.revision == 2
    assert [images[Pin(function.address, n)]["image_tag"] for n in (1, 2)] == [old, new]


def test_only_a_deploy_changes_what_runs(tenant):
    draft = tenant.save(Kind.PIPELINE)
    assert (draft.status.state, draft.deployed) == (State.DRAFT, None)

    tenant.backend.deploy(draft)
    tenant.wait_until(lambda: tenant.find(Kind.PIPELINE).runs_latest)
    assert tenant.backend.statuses([draft])[draft.address].state == State.READY

    saved = tenant.save(Kind.PIPELINE, draft)
    assert (saved.revision, saved.deployed_revision) == (2, 1)

    tenant.remove(Kind.PIPELINE)
    assert tenant.backend.statuses([saved]) == {}


def test_a_refused_secret_is_an_error_without_its_value(tenant):
    """A secret that is stored could not be cleaned up: a `Backend` cannot delete one."""
    nowhere = tenant.place._replace(namespace=tenant.name)
    with pytest.raises(BackendError) as refusal:
        tenant.backend.write_secret(nowhere, tenant.name, {"KEY": "a-private-value"})
    assert "a-private-value" not in str(refusal.value)


def test_a_lease_is_exclusive_renewable_and_hidden(tenant):
    backend, lease = tenant.backend, Lease(tenant.owner, "run-1", "a test", tenant.place, 60)
    assert backend.read_lease(tenant.owner) is None  # which also tells it the cluster's time
    backend.write_lease(lease)
    with pytest.raises(Conflict):
        backend.write_lease(replace(lease, run="run-2"))

    held = backend.read_lease(tenant.owner)
    assert (held.run, held.holder) == ("run-1", "a test")
    assert 0 < held.seconds_left <= 61
    assert held.guid not in {
        live.guid for live in backend.observe(lambda *_: True).objects.values()
    }

    backend.write_lease(replace(held, seconds_left=600))
    assert backend.read_lease(tenant.owner, held.guid).seconds_left > 61

    tenant.release()
    assert backend.read_lease(tenant.owner, held.guid) is None
