"""Whether the executors of a new Spark Connect server would be refused. Only Spark creates them, and only later."""

import re

from podmend.kinds.spark import facts
from podmend.model.objects import Obj, dig
from podmend.model.observation import Observation
from podmend.model.plan import Hold
from podmend.model.questions import AskDryRun, DryRun
from podmend.model.reasons import Reason
from podmend.podspec import refusals
from podmend.podspec.canonical import as_written

_VOLUME = re.compile(r"spark\.kubernetes\.executor\.(?:volumes\.\w+\.([^.]+)\.mount\.path|secrets\.(.+))")
_VOLUME_CLAIM = re.compile(r"spark\.kubernetes\.executor\.volumes\.persistentVolumeClaim\.[^.]+\.options\.claimName")
_ALWAYS_THERE = ("spark-local-dir-1", "spark-conf-volume-exec")
_FORBIDDEN = re.compile("must not|host namespaces|hostPath volumes|hostPort|restricted volume types")
"""Pod Security's words for what a pod sets, as against what it lacks."""


def volume_claims(conf: dict[str, str]) -> list[str]:
    """Those that `sparkConf` mounts in executors, and that Spark doesn't make itself."""
    named = (value.strip() for flag, value in conf.items() if _VOLUME_CLAIM.fullmatch(flag))
    return [each for each in named if each != "OnDemand" and "SPARK_EXECUTOR_ID" not in each]


def completed(template: object, image: str, conf: dict[str, str]) -> Obj:
    """The pod that Spark would make of an executor template, as far as validation can tell."""
    pod = as_written(template)
    spec = pod["spec"]
    spec["containers"] = spec.get("containers") or [{}]
    main = facts.main_container(spec["containers"], facts.EXECUTOR_CONTAINER)
    assert main is not None
    main |= {"name": main.get("name") or facts.EXECUTOR_CONTAINER, "image": image, "imagePullPolicy": "IfNotPresent"}
    asked = main.get("resources", {})
    main["resources"] = asked | {
        "requests": asked.get("requests", {}) | {"cpu": asked.get("limits", {}).get("cpu", "1"), "memory": "1Gi"},
        "limits": asked.get("limits", {}) | {"memory": "1Gi"},
    }
    spec |= {"restartPolicy": "Never", "hostname": "executor"}
    added = [match[1] or f"{match[2]}-volume" for match in map(_VOLUME.fullmatch, conf) if match] + [*_ALWAYS_THERE]
    mounted = {mount.get("name") for each in spec["containers"] for mount in each.get("volumeMounts", ())}
    missing = mounted.intersection(added) - {each.get("name") for each in spec.get("volumes", ())}
    spec["volumes"] = [*spec.get("volumes", ()), *({"name": each, "emptyDir": {}} for each in sorted(missing))]
    return pod


def hold(observed: Observation, image: str) -> Hold | None:
    """Spark adds labels, an account and more that podmend can't foresee, so a refusal counts only for the template."""
    if not facts.has_executor_pods(observed.resource):
        return None
    template, conf = dig(observed.resource, "spec", "executor", "template"), facts.conf(observed.resource)
    pod = completed(template, image, conf)

    def dry_run(label: str, sent: Obj) -> DryRun:
        return observed.ask(AskDryRun((label, observed.uid, observed.generation), sent), DryRun())

    bare = completed(None, image, conf)
    answer = DryRun() if pod == bare and not refusals.invalid_image(pod) else dry_run("executors", pod)
    if field := refusals.invalid_image(answer.pod or pod):
        return Hold(Reason.REFUSED, f"the executors couldn't start: {field}")
    if not answer.refusal:
        return None
    refusal = refusals.explain(answer.refusal)
    if refusal.quota:
        return None
    said = str(answer.refusal.get("message"))
    named = refusal.invalid or ("PodSecurity" in said and _FORBIDDEN.search(said))
    if named or dry_run("bare executors", bare).refusal is None:
        return Hold(Reason.REFUSED, f"the pods of spec.executor.template would be refused: {refusal.text}")
    return None
