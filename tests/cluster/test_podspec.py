"""Holds the canonical form to the real API server."""

import copy

import pytest
from hypothesis import assume, given, settings

from generate import derive_fields
from generate.derived import FIELDS
from podmend.kinds.registry import KINDS
from podmend.local import samples
from podmend.model.errors import Refused
from podmend.model.reference import POD
from podmend.podspec.canonical import Reader
from podmend.podspec.schema import TYPES
from tests.support import pod_specs

# No pod is created with an ephemeral container, or with a claim template that has no spec.
NEVER_VALID = {"EphemeralContainer", "PersistentVolumeClaimTemplate", "ObjectMeta"}


def leaves(spec):
    return KINDS["sandbox"].desired(samples.sandbox("box") | {"spec": {"podTemplate": {"spec": spec}}}).leaves


def dry_run(plane, spec):
    spec = {"automountServiceAccountToken": False} | spec  # The token's volume has a random name.
    try:
        return plane.api.create(POD, "podmend", {"metadata": {"name": "probe"}, "spec": spec}, dry_run=True)["spec"]
    except Refused:
        return None


def test_the_table_of_fields_is_what_the_api_server_says(plane):
    if plane.minor != 34:
        pytest.skip("the table is derived from Kubernetes 1.34")
    assert derive_fields.render(derive_fields.derive(plane)) == FIELDS.read_text()


def test_each_field_reads_the_same_before_and_after_the_api_servers_defaulting(plane):
    """Zero and set, for every scalar of every type."""
    if plane.minor != 34:
        pytest.skip("the table is derived from Kubernetes 1.34")
    table = {
        type_: {name: {"type": field.type, "shape": field.shape} for name, field in fields.items()}
        for type_, fields in TYPES.items()
    }
    values = {"string": ("", "x"), "integer": (0, 7), "boolean": (False, True), "Quantity": ("0", "1.5Gi")}
    with derive_fields.defaulter(plane) as defaulted:
        for type_, route in derive_fields.routes(table).items():
            scalars = {
                name: field.type for name, field in TYPES[type_].items() if not field.shape and field.type in values
            }
            for index in (0, 1):
                spec = derive_fields.nest(route, {name: values[kind][index] for name, kind in scalars.items()})
                read = [Reader(keep_unknown=False).pod({"spec": each}) for each in (spec, defaulted(spec))]
                assert read[0] == read[1] or type_ in NEVER_VALID, (type_, index)


@pytest.mark.parametrize("own", [{}, {"requests": {"memory": "3Gi"}}])
@pytest.mark.parametrize("asked", [{}, {"requests": {"cpu": "250m"}}, {"limits": {"memory": "1Gi"}}])
def test_a_pods_own_requests_default_as_the_api_server_has_it(plane, own, asked):
    if plane.minor < 34:
        pytest.skip("a pod has resources of its own from Kubernetes 1.34")
    container = {"name": "main", "image": "a:1", "resources": asked}
    first = [container | {"name": "sidecar", "restartPolicy": "Always"}, container | {"name": "init"}]
    spec = {"automountServiceAccountToken": False, "containers": [container], "initContainers": first}
    spec["resources"] = {"limits": {"cpu": 2, "memory": "4Gi"}} | own
    assert leaves(dry_run(plane, spec)) == leaves(spec)


@settings(max_examples=150)
@given(pod_specs.specs())
def test_the_dry_run_pod_reads_as_its_template_does(plane, spec):
    if plane.minor < 31:
        spec.pop("affinity", None)  # It would drop mismatchLabelKeys, which is behind a feature gate there.
    assume(pod := dry_run(plane, spec))
    assert leaves(pod) == leaves({"automountServiceAccountToken": False} | spec)


@settings(max_examples=200)
@given(pod_specs.edits())
def test_the_hash_changes_exactly_when_the_dry_run_pod_does(plane, pair):
    pair = [{"automountServiceAccountToken": False} | copy.deepcopy(spec) for spec in pair]
    before, after = (dry_run(plane, spec) for spec in pair)
    assume(before and after)
    assert (leaves(pair[0]) == leaves(pair[1])) == (pod_specs.by_value(before) == pod_specs.by_value(after))
