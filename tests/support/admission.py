"""Admission policies in the place of webhooks."""

from contextlib import contextmanager

import pytest

from podmend.local.processes import until
from podmend.model.errors import Refused
from podmend.model.objects import uid
from podmend.model.reference import POD
from tests.support import install

PROBE = {
    "metadata": {"name": "probe"},
    "spec": {"automountServiceAccountToken": False, "containers": [{"name": "a", "image": "a:1"}]},
}


@contextmanager
def admission(world, path, value):
    if world.plane.minor < 34:
        pytest.skip("mutating policies need Kubernetes 1.34")
    head = {"apiVersion": "admissionregistration.k8s.io/v1beta1", "metadata": {"name": world.ns}}
    verb = "replace" if path.endswith("image") else "add"
    spec = {
        "reinvocationPolicy": "Never",
        "matchConstraints": {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": world.ns}},
            "resourceRules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
            ],
        },
        "mutations": [
            {
                "patchType": "JSONPatch",
                "jsonPatch": {"expression": f'[JSONPatch{{op: "{verb}", path: "{path}", value: {value}}}]'},
            }
        ],
    }

    def admitted():
        return world.api.create(POD, world.ns, PROBE, dry_run=True)["spec"]

    before = admitted()
    made = [install.create(world.api, head | {"kind": "MutatingAdmissionPolicy", "spec": spec})]
    made.append(
        install.create(world.api, head | {"kind": "MutatingAdmissionPolicyBinding", "spec": {"policyName": world.ns}})
    )
    until(lambda: admitted() != before, "the policy")
    yield
    for each in made:
        world.api.delete(install.type_of(each), "", world.ns, uid(each))
    until(lambda: admitted() == before, "the policy's end")


@contextmanager
def denial(world, resource):
    """Refuses podmend's writes to this one resource."""
    type_, name = install.type_of(resource), resource["metadata"]["name"]
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": world.ns}}
    rule = {"apiGroups": [type_.group], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": [type_.plural]}
    passes = f"request.userInfo.username == 'admin' || request.namespace != '{world.ns}' || request.name != '{name}'"
    specs = {
        "ValidatingAdmissionPolicy": {
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": passes}],
        },
        "ValidatingAdmissionPolicyBinding": {"policyName": world.ns, "validationActions": ["Deny"]},
    }
    made = [install.create(world.api, head | {"kind": kind, "spec": spec}) for kind, spec in specs.items()]

    def refused():
        try:
            return not world.cluster().api.patch(type_, world.ns, name, {}, dry_run=True)
        except Refused:
            return True

    until(refused, "the policy")
    yield
    for each in made:
        world.api.delete(install.type_of(each), "", world.ns, uid(each))
