"""A control plane with the CRDs, and with the chart's account, roles and admission guard."""

import json
from contextlib import contextmanager, suppress

from podmend.cluster.settings import Cluster
from podmend.local.control_plane import control_plane
from podmend.local.crds import CRDS
from podmend.local.processes import until
from podmend.model.errors import Conflict, MissingRight, Refused
from podmend.model.objects import name
from podmend.model.reference import LEASE, ResourceType
from tests.support.tools import SHARED, chart, objects

CLUSTER_WIDE = ("Cluster", "Validating", "Mutating", "Namespace", "PriorityClass")


def upstream_crds(sandboxes="sandboxes"):
    """With the Sandbox's last. Those that ../shared lacks are the minimal ones."""
    if not SHARED.is_dir():
        return None
    others = [path for path in sorted(SHARED.glob("crds/*.json")) if not path.stem.startswith("sandboxes")]
    found = [json.loads(path.read_text()) for path in (*others, SHARED / f"crds/{sandboxes}.json")]
    return [crd for crd in CRDS if name(crd) not in map(name, found)] + found


def type_of(obj):
    group, _, version = obj["apiVersion"].rpartition("/")
    lower = obj["kind"].lower()
    plural = lower[:-1] + "ies" if lower.endswith("y") else lower + ("es" if lower.endswith(("x", "s")) else "s")
    return ResourceType(group, (version,), obj["kind"], plural)


def create(api, obj, namespace="", **options):
    namespace = "" if obj["kind"].startswith(CLUSTER_WIDE) else namespace or obj["metadata"]["namespace"]
    return api.create(type_of(obj), namespace, obj, **options)


@contextmanager
def installed(crds=None):
    with control_plane(crds or upstream_crds() or CRDS) as plane:
        plane.add_namespace("podmend")
        rendered = objects(chart("runtime=deployment", version=plane.version))
        for obj in rendered:
            if obj["kind"] not in ("ConfigMap", "Deployment", "Service"):
                create(plane.api, obj)
        (config_map,) = (obj for obj in rendered if obj["kind"] == "ConfigMap")
        plane.replacement_check = config_map["data"]["replacement-check"]
        plane.account_token = plane.token_of("podmend", "podmend")
        plane.account = plane.write_kubeconfig("podmend", plane.account_token)
        api = Cluster({}, str(plane.account)).api

        def in_force():
            with suppress(MissingRight, Conflict):
                try:
                    made = api.create(LEASE, "podmend", {"metadata": {"generateName": "probe-"}})
                except Refused:
                    return True
                plane.api.delete(LEASE, "podmend", made["metadata"]["name"], made["metadata"]["uid"])
                return plane.minor < 30
            return False

        until(in_force, "the roles and the guard")
        yield plane
