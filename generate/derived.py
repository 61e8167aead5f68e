"""The files that are derived from others. `make generate` writes them, and a test keeps them current."""

import json
import re
import textwrap

import yaml

from generate import chart_facts
from generate.helm import CHART, ROOT, chart
from podmend.events.parse import SWEEP_NAMESPACE, SYNC_SUCCEEDED, WAKE, Commit, NamespaceSweep, Wake
from podmend.kinds.registry import KINDS
from podmend.local.crds import CRDS
from podmend.manifests.report import DiffReport
from podmend.model.policy import Policy
from podmend.model.reasons import Reason

FIELDS = ROOT / "functions/podmend/podspec/fields.json"
HEALTH_KINDS = tuple(f"{kind.type.group}_{kind.type.kind}" for kind in KINDS.values() if kind.health_check)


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


def reasons():
    rows = ""
    for reason in sorted(Reason):
        state = f"`{reason.row.state}`" if reason.row.state else "Readiness"
        rows += f"| `{reason}` | {state} | {reason.row.meaning} | {reason.row.ending} |\n"
    return (
        "<!-- Made from model/reasons.py by `make generate`. -->\n"
        "# Reasons\n\n"
        "A [verdict](concepts.md#verdicts) has a one-word *reason* where something is amiss.\n"
        "`podmend explain` shows it, with the command for your resource in place of `RESOURCE`.\n\n"
        "| Reason | State | Meaning | What ends it |\n| --- | --- | --- | --- |\n" + rows
    )


class Unaliased(yaml.SafeDumper):
    def ignore_aliases(self, data):
        return True


def chart_files(kinds, folder=CHART):
    """The chart's rights, guard and sources follow from these."""
    facts = yaml.dump(chart_facts.facts(kinds), Dumper=Unaliased, sort_keys=False, default_flow_style=None, width=140)
    values, schema = (folder / name for name in ("values.yaml", "values.schema.json"))
    names = [kind.name for kind in kinds]
    return {
        folder / "kinds.yaml": "# Made from the declarations in podmend/kinds by `make generate`.\n" + facts,
        values: re.sub(r"(?m)^kinds: .*", f"kinds: [{', '.join(names)}]", values.read_text()),
        schema: re.sub(r'"items": {"enum": .*}', f'"items": {{"enum": {json.dumps(names)}}}', schema.read_text()),
    }


def files():
    schemas = {
        "report": DiffReport.model_json_schema(mode="serialization"),
        "policy": policy_schema(),
        SYNC_SUCCEEDED: Commit.model_json_schema(),
        SWEEP_NAMESPACE: NamespaceSweep.model_json_schema(),
        WAKE: Wake.model_json_schema(),
    }
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    rendered = "".join(line for line in chart().splitlines(keepends=True) if line.strip())
    return {
        **chart_files(list(KINDS.values())),
        **{
            ROOT / f"schemas/{name}.json": json.dumps(dialect | each, indent=2) + "\n" for name, each in schemas.items()
        },
        **{ROOT / f"schemas/crds/{crd['metadata']['name']}.yaml": yaml.safe_dump(crd, sort_keys=False) for crd in CRDS},
        ROOT / "infra/kustomize/podmend.yaml": "# Made from infra/chart by `make generate`.\n" + rendered,
        ROOT / "gitops/argocd/health.yaml": health(),
        ROOT / "docs/reasons.md": reasons(),
    }
