"""The files that are derived from others. `make generate` writes them, and a test keeps them current."""

import json
import textwrap

import yaml

from podmend.events.parse import SWEEP_NAMESPACE, SYNC_SUCCEEDED, Commit, NamespaceSweep
from podmend.local.control_plane import control_plane
from podmend.local.crds import CRDS
from podmend.model.policy import Policy
from podmend.model.report import Report
from tests.support import derive_fields
from tests.support.tools import ROOT, chart

FIELDS = ROOT / "functions/podmend/podspec/fields.json"
HEALTH_KINDS = ("agents.x-k8s.io_Sandbox", "sparkoperator.k8s.io_SparkConnect", "sparkoperator.k8s.io_SparkApplication")


def policy_schema():
    """Settings are strings wherever they are kept, so this describes their text."""
    fields = Policy.model_json_schema()["properties"]
    properties = {}
    for name, field in fields.items():
        words = field.get("enum") or next((each["enum"] for each in field.get("anyOf", ()) if "enum" in each), None)
        properties[name] = {"type": "string", "description": field["description"]} | ({"enum": words} if words else {})
    return {"title": "Policy", "type": "object", "properties": properties, "additionalProperties": False}


def health():
    script = textwrap.indent((ROOT / "gitops/argocd/health.lua").read_text(), "    ")
    first, *rest = (f"  resource.customizations.health.{kind}:" for kind in HEALTH_KINDS)
    return (
        "# Made from health.lua by `make generate`.\n"
        "# A patch: kubectl -n argocd patch configmap argocd-cm --patch-file gitops/argocd/health.yaml\n"
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: argocd-cm\ndata:\n"
        f"{first} &podmend |\n{script}" + "".join(f"{key} *podmend\n" for key in rest)
    )


def files():
    schemas = {
        "report": Report.model_json_schema(mode="serialization"),
        "policy": policy_schema(),
        SYNC_SUCCEEDED: Commit.model_json_schema(),
        SWEEP_NAMESPACE: NamespaceSweep.model_json_schema(),
    }
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    rendered = "".join(line for line in chart().splitlines(keepends=True) if line.strip())
    return {
        **{
            ROOT / f"schemas/{name}.json": json.dumps(dialect | each, indent=2) + "\n" for name, each in schemas.items()
        },
        **{ROOT / f"schemas/crds/{crd['metadata']['name']}.yaml": yaml.safe_dump(crd, sort_keys=False) for crd in CRDS},
        ROOT / "infra/kustomize/podmend.yaml": "# Made from infra/chart by `make generate`.\n" + rendered,
        ROOT / "gitops/argocd/health.yaml": health(),
    }


if __name__ == "__main__":
    with control_plane([]) as plane:
        FIELDS.write_text(derive_fields.render(derive_fields.derive(plane)))
    for path, text in files().items():
        path.write_text(text)
