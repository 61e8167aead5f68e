"""Strategies for pod specs. Each field has groups of spellings: one group means one thing."""

from hypothesis import strategies as st
from kubernetes.utils import parse_quantity

ABSENT = object()
SPREAD = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
PROBE = {"httpGet": {"port": 80}}
FIELD = {"fieldPath": "spec.nodeName"}


def apart(*terms):
    term = {"topologyKey": "zone", "mismatchLabelKeys": ["tenant"], "labelSelector": {"matchExpressions": list(terms)}}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


POD = {
    "dnsPolicy": [[ABSENT, None, "", "ClusterFirst"], ["Default"]],
    "restartPolicy": [[ABSENT, "Always"], ["Never"]],
    "terminationGracePeriodSeconds": [[ABSENT, None, 30], [0], [31]],
    "enableServiceLinks": [[ABSENT, True], [False]],
    "shareProcessNamespace": [[ABSENT], [False], [True]],
    "hostNetwork": [[ABSENT, False], [True]],
    "serviceAccountName": [[ABSENT, "", "default"], ["podmend"]],
    "nodeSelector": [[ABSENT, {}], [{"a": ""}], [{"a": "1", "b": "2"}, {"b": "2", "a": "1"}]],
    "securityContext": [[ABSENT, {}, {"sysctls": []}], [{"runAsUser": 0}], [{"runAsNonRoot": False}], [{"fsGroup": 1}]],
    "tolerations": [[ABSENT, []], [[{"operator": "Exists"}], [{"operator": "Exists", "key": "", "value": ""}]]],
    "topologySpreadConstraints": [
        [ABSENT],
        [[SPREAD]],
        [[SPREAD | {"labelSelector": {}}], [SPREAD | {"labelSelector": {"matchLabels": {}}}]],
    ],
    "affinity": [[ABSENT], [apart()], [apart({"key": "tenant", "operator": "Exists"})]],
    "volumes": [
        [ABSENT, []],
        [[{"name": "v"}], [{"name": "v", "emptyDir": {}}], [{"name": "v", "emptyDir": {"medium": ""}}]],
        [[{"name": "v", "emptyDir": {"sizeLimit": size}}] for size in ("1Gi", "1024Mi", 1073741824)],
        [[{"name": "v", "secret": {"secretName": "s"} | mode}] for mode in ({}, {"defaultMode": 420})],
        [[{"name": "v", "secret": {"secretName": "s", "defaultMode": 0}}]],
        [[{"name": "v", "downwardAPI": {}}]],
    ],
    "initContainers": [
        [ABSENT],
        *([[{"name": name, "image": "a:1"} for name in order]] for order in ("xy", "yx", "x")),
    ],
}
CONTAINER = {
    "image": [["a:1"], ["a"], ["a:latest"], ["host:5000/a"], ["a@sha256:" + "0" * 64], ["a:latest@sha256:" + "0" * 64]],
    "imagePullPolicy": [[ABSENT, ""], ["Never"]],
    "args": [[ABSENT, []], [[""]], [["a", "b"]], [["b", "a"]], [["1000m"]], [["1"]]],
    "tty": [[ABSENT, False], [True]],
    "env": [
        [ABSENT, []],
        [[{"name": "A"}], [{"name": "A", "value": ""}]],
        [[{"name": "A", "valueFrom": {"fieldRef": FIELD | version}}] for version in ({}, {"apiVersion": "v1"})],
        *(
            [[{"name": name, "value": value} for name, value in pairs]]
            for pairs in (["A1", "B2"], ["B2", "A1"], ["A1", "A2"], ["A2", "A1"])
        ),
    ],
    "ports": [
        [ABSENT],
        [[{"containerPort": 80}], [{"containerPort": 80, "protocol": "TCP"}]],
        [[{"containerPort": 80, "protocol": "UDP"}]],
    ],
    "resources": [
        [ABSENT, {}, {"limits": {}}],
        [
            {"limits": {"cpu": 1}},
            {"limits": {"cpu": "1000m"}, "requests": {"cpu": "1e0"}},
            {"limits": {"cpu": "0.9999"}},
        ],
        [{"limits": {"cpu": 1}, "requests": {"cpu": amount}} for amount in ("500m", "0.5", 0.5, ".5")],
        [{"limits": {"cpu": 1}, "requests": {"cpu": 0}}],
        [{"requests": {"memory": amount}} for amount in ("1G", "1e9", 10**9, "1000M")],
        [{"requests": {"memory": "1Gi"}}],
    ],
    "livenessProbe": [
        [ABSENT],
        [
            PROBE,
            PROBE | {"periodSeconds": 10, "initialDelaySeconds": 0},
            {"httpGet": {"port": 80, "path": "/", "scheme": "HTTP"}, "timeoutSeconds": 0},
        ],
        [PROBE | {"periodSeconds": 20}],
        [{"httpGet": {"port": "web"}}],
        [{"grpc": {"port": 80}}, {"grpc": {"port": 80, "service": ""}}],
    ],
    "securityContext": [[ABSENT], [{"privileged": False}], [{"allowPrivilegeEscalation": False}], [{"runAsGroup": 0}]],
}
GROUPS = {
    (level, name): groups
    for level, fields in (("pod", POD), ("container", CONTAINER))
    for name, groups in fields.items()
}
meanings = st.fixed_dictionaries({key: st.integers(0, len(groups) - 1) for key, groups in GROUPS.items()})


def spell(draw, meaning):
    spec = {"containers": [{"name": "main"}]}
    for (level, name), group in meaning.items():
        if (value := draw(st.sampled_from(GROUPS[level, name][group]))) is not ABSENT:
            (spec if level == "pod" else spec["containers"][0])[name] = value
    return spec


@st.composite
def specs(draw):
    return spell(draw, draw(meanings))


@st.composite
def respellings(draw):
    meaning = draw(meanings)
    return spell(draw, meaning), spell(draw, meaning)


@st.composite
def edits(draw):
    meaning, key = draw(meanings), draw(st.sampled_from(list(GROUPS)))
    return spell(draw, meaning), spell(draw, meaning | {key: draw(st.integers(0, len(GROUPS[key]) - 1))})


def by_value(value, key=""):
    """The API server keeps a quantity's style of suffix. This uses another parser than podmend's to remove it."""
    if isinstance(value, dict):
        return {name: by_value(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(by_value, value))
    return parse_quantity(value) if key in ("cpu", "memory", "sizeLimit") else value
