"""What an application's driver and executors take from ConfigMaps and Secrets."""

from collections.abc import Callable, Iterator

from podmend.kinds.spark import facts
from podmend.model.objects import Obj, dig, name
from podmend.model.reference import CONFIG_MAP, SECRET
from podmend.podspec.canonical import Reader
from podmend.podspec.references import Use, uses

_ROLES = ("driver", "executor")


def of_kubeflow(app: Obj) -> list[Use]:
    own = (CONFIG_MAP, f"{name(app)}-prom-conf")
    return [use for use in _collected(app, _of_kubeflow_role) if (use.type, use.name) != own]


def of_apache(app: Obj) -> list[Use]:
    return _collected(app, lambda app, role: _of_pod(dig(app, "spec", f"{role}Spec", "podTemplateSpec", "spec")))


def _collected(app: Obj, of_role: Callable[[Obj, str], Iterator[Use]]) -> list[Use]:
    """Executors start after their driver, so its start stands for theirs."""
    found: list[Use] = []
    for role in _ROLES if facts.has_executor_pods(app) else ("driver",):
        for use in (*of_role(app, role), *facts.secrets(app, role)):
            found.append(use if role == "driver" and use.by else use._replace(by=facts.DRIVER_CONTAINER))
    if hadoop := facts.conf(app).get("spark.kubernetes.hadoop.configMapName"):
        found.append(Use(CONFIG_MAP, hadoop.strip(), None, by=facts.DRIVER_CONTAINER))
    return found + [use._replace(by=facts.DRIVER_CONTAINER) for use in _for_kerberos(app)]


def _for_kerberos(app: Obj) -> Iterator[Use]:
    conf, prefix = facts.conf(app), "spark.kubernetes.kerberos."
    if krb5 := conf.get(f"{prefix}krb5.configMapName"):
        yield Use(CONFIG_MAP, krb5.strip(), None)
    if tokens := conf.get(f"{prefix}tokenSecret.name"):
        yield Use(SECRET, tokens.strip(), conf.get(f"{prefix}tokenSecret.itemKey", "").strip() or None)


def _of_pod(spec: object) -> Iterator[Use]:
    return uses(Reader(keep_unknown=False).pod({"spec": spec}).get("spec", {}))


def _listed(holder: object, *path: str) -> list[Obj]:
    found = dig(holder, *path)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def _of_kubeflow_role(app: Obj, role: str) -> Iterator[Use]:
    """The operator's webhook merges the role's own fields into the pod that Spark makes of its template."""
    own = dig(app, "spec", role)
    template = dig(own, "template", "spec")
    main = {key: _listed(own, key) for key in ("env", "envFrom", "volumeMounts")} | {"name": facts.DRIVER_CONTAINER}
    yield from _of_pod(
        {
            "containers": [main, *_listed(own, "sidecars"), *_listed(template, "containers")],
            "initContainers": [*_listed(own, "initContainers"), *_listed(template, "initContainers")],
            "volumes": [*_listed(app, "spec", "volumes"), *_listed(template, "volumes")],
        }
    )
    for type_, key in ((CONFIG_MAP, "configMaps"), (SECRET, "secrets")):
        yield from (Use(type_, str(each.get("name") or ""), None) for each in _listed(own, key))
    references = dig(own, "envSecretKeyRefs")
    for each in references.values() if isinstance(references, dict) else ():
        yield Use(SECRET, str(dig(each, "name") or ""), str(dig(each, "key") or ""))
    for key in ("sparkConfigMap", "hadoopConfigMap"):
        if named := dig(app, "spec", key):
            yield Use(CONFIG_MAP, str(named), None)
