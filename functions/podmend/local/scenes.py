"""The demo's scenes. Each shows a problem, lets a real podmend process act, and checks the cluster afterwards."""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from podmend.local import function, kubelet, samples, stand_ins
from podmend.local.control_plane import ControlPlane
from podmend.local.function import Function
from podmend.local.processes import until
from podmend.local.types import (
    SANDBOX,
    SANDBOX_CLAIM,
    SANDBOX_TEMPLATE,
    SPARK_APP,
    SPARK_CONNECT,
    VOLUME_CLAIM,
    WARM_POOL,
)
from podmend.model.errors import PodmendError, Refused
from podmend.model.objects import Obj, annotations, condition, dig, is_ready, name, uid
from podmend.model.reference import EVENT, POD, SERVICE_ACCOUNT, ResourceType

NAMESPACE = "demo"
POLICY = {"mode": "enforce", "min-ready": "0s"}
"""The scenes show podmend acting by itself, and none should take a minute."""
WORKERS = [f"worker-{number}" for number in range(1, 8)]
GOOD_IMAGE = "example/worker:2.0"
_RBAC = "rbac.authorization.k8s.io"
Line = tuple[str, str]
"""`problem`, `podmend` or `mended`, and what was seen."""


class NotSeen(PodmendError):
    """The demo didn't see what it set out to show."""


def expect(seen: object, what: str) -> None:
    if not seen:
        raise NotSeen(f"expected {what}")


@dataclass
class Stage:
    plane: ControlPlane
    podmend: Function

    def __post_init__(self) -> None:
        self.api = self.plane.api

    def settle(self, done: Callable[[], object], what: str) -> None:
        """Lets the stand-ins work until `done`."""

        def stepped() -> object:
            stand_ins.step(self.api, NAMESPACE)
            return done()

        until(stepped, what, 60)

    def get(self, type_: ResourceType, name: str) -> Obj:
        return self.api.get(type_, NAMESPACE, name) or {}

    def executors(self, label: str) -> list[Obj]:
        return self.api.find(POD, NAMESPACE, f"spark-role=executor,sparkoperator.k8s.io/{label}")

    def tell(self, resource: Obj) -> Obj:
        answer = self.podmend.changed(resource, report=True)
        expect(answer.status == 200, f"200 from the function, not {answer.status} {answer.data.decode()}")
        result: Obj = answer.json()["results"][0]
        return result

    def new_image(self, sandbox: str, image: str) -> Obj:
        live = self.get(SANDBOX, sandbox)
        live["spec"]["podTemplate"]["spec"]["containers"][0]["image"] = image
        edited = self.api.replace(SANDBOX, live)
        stand_ins.step(self.api, NAMESPACE)
        return edited

    def image(self, pod: str) -> str:
        live = self.get(POD, pod)
        return str(live["spec"]["containers"][0]["image"]) if live and is_ready(live) else ""

    def spark_connect(self) -> Iterator[Line]:
        """An edited SparkConnect keeps its old pods"""
        connect = self.api.create(SPARK_CONNECT, NAMESPACE, samples.spark_connect("etl"))

        def ready() -> int:
            return sum(map(is_ready, self.executors("connect-name=etl")))

        self.settle(lambda: ready() == 1, "the first executor")
        server = uid(self.get(POD, "etl-server"))
        self.api.patch(SPARK_CONNECT, NAMESPACE, "etl", {"spec": {"executor": {"instances": 3}}})
        stand_ins.step(self.api, NAMESPACE)
        state = dig(self.get(SPARK_CONNECT, "etl"), "status", "state")
        expect(uid(self.get(POD, "etl-server")) == server and ready() == 1, "the operator to ignore the edit")
        yield "problem", f"executor.instances went from 1 to 3; still {ready()} executor, and the status says {state}"
        yield "podmend", self.tell(connect)["message"].partition(";")[0]
        self.settle(lambda: ready() == len(self.executors("connect-name=etl")) == 3, "three executors")
        self.tell(connect)
        current = condition(self.get(SPARK_CONNECT, "etl"), "podmend.dev/UpToDate")
        expect((current.get("status"), current.get("observedGeneration")) == ("True", 2), "UpToDate at generation 2")
        yield "mended", f"a new server with {ready()} executors; podmend.dev/UpToDate is True at generation 2"

    def sandbox(self) -> Iterator[Line]:
        """An edited Sandbox keeps its old pod"""
        sandbox = self.api.create(SANDBOX, NAMESPACE, samples.sandbox("notebook", claim=True))
        self.settle(lambda: self.image("notebook"), "the Sandbox's pod")
        claim = uid(self.get(VOLUME_CLAIM, "home-notebook"))
        self.new_image("notebook", "example/agent:2.0")
        expect(self.image("notebook") == "example/agent:1.0", "the operator to ignore the edit")
        yield "problem", f"the spec says example/agent:2.0; the pod runs {self.image('notebook')}"
        yield "podmend", self.tell(sandbox)["message"].partition(":")[0]
        self.settle(lambda: self.image("notebook") == "example/agent:2.0", "the new image")
        expect(self.tell(sandbox)["drift"]["state"] == "UpToDate", "UpToDate")
        expect(uid(self.get(VOLUME_CLAIM, "home-notebook")) == claim, "the same claim")
        yield "mended", f"the pod runs {self.image('notebook')}, on the same volume claim"

    def status_size(self) -> Iterator[Line]:
        """A SparkApplication's status grows until etcd refuses it"""
        app = self.api.create(SPARK_APP, NAMESPACE, samples.spark_application("clickstream-sessions"))

        def entries() -> Obj:
            return dig(self.get(SPARK_APP, name(app)), "status", "executorState") or {}

        def accepts(first: int, count: int) -> bool:
            status = {"executorState": samples.gone_executors(name(app), first, count)}
            try:
                self.api.patch(SPARK_APP, NAMESPACE, name(app), {"status": status}, "status")
            except Refused as error:
                expect("too large" in str(error), f"etcd's size limit, not: {error}")
                return False
            return True

        self.settle(lambda: list(entries().values()) == ["RUNNING"] * 3, "three executors")
        expect(accepts(10, 24_000) and not accepts(24_010, 3_000), "etcd to refuse the status")
        yield "problem", f"with {len(entries()):,} entries in executorState, etcd refuses the next batch: too large"
        pruned = self.tell(app)["actions"][0]
        yield "podmend", f"{pruned['verb']} {pruned['target']}"
        left, size = len(entries()), len(json.dumps(self.get(SPARK_APP, name(app))))
        expect(left == 103 and accepts(24_010, 1), "the newest 100 entries and the 3 live ones")
        yield "mended", f"{left} entries are left, the object is {size // 1024} KiB, and writes succeed"

    def stuck_executors(self) -> Iterator[Line]:
        """A SparkApplication runs with no executor, and leaves orphans"""
        wanted = samples.spark_application("train", nodeSelector=kubelet.NO_SUCH_NODE)
        wanted["metadata"]["annotations"] = {"podmend.dev/ready-timeout": "2s"}
        app = self.api.create(SPARK_APP, NAMESPACE, wanted)

        def status(*path: str) -> object:
            return dig(self.get(SPARK_APP, "train"), "status", *path)

        self.settle(lambda: str(status("executorState")).count("PENDING") == 3, "three pending executors")
        expect(status("applicationState", "state") == "RUNNING", "RUNNING")
        yield "problem", "the operator says RUNNING while all 3 executors are pending"
        until(lambda: self.tell(app)["readiness"]["state"] == "TimedOut", "the deadline", 20)
        verdict = annotations(self.get(SPARK_APP, "train"))
        yield "podmend", f"{verdict['podmend.dev/readiness']}: {verdict['podmend.dev/message']}"
        self.api.patch(SPARK_APP, NAMESPACE, "train", {"spec": {"suspend": True}})
        self.settle(lambda: not self.get(POD, "train-driver"), "the suspension")
        expect(len(self.executors("app-name=train")) == 3, "three orphans")
        yield "problem", "once suspended, the driver is gone and 3 executor pods stay"
        self.settle(lambda: self.tell(app) and not self.executors("app-name=train"), "the orphans to go")
        yield "mended", "the missed deadline was reported with its cause, and no pod is left"

    def single_flight(self) -> Iterator[Line]:
        """Replicas without a Lease act at once"""
        sandbox = self.new_image("notebook", "example/agent:3.0")
        seen = [self.get(POD, "notebook") for _ in range(2)]
        for pod in seen:  # Two stand-in replicas have each seen the stale pod, and each deletes it by name.
            self.api.delete(POD, NAMESPACE, name(pod), uid(self.get(POD, name(pod))))
            self.settle(lambda: self.image("notebook"), "a replacement")
        yield "problem", f"{len(seen)} stand-in replicas with no Lease each restart it: the second kills the new pod"
        self.tell(sandbox)
        self.new_image("notebook", "example/agent:4.0")
        lacking = function.start(self.plane.processes, self._account_without_leases())
        answer = lacking.changed(sandbox)
        expect(answer.status == 403 and b"leases" in answer.data, "a 403 that names leases")
        expect(self.image("notebook") == "example/agent:3.0" and lacking.healthy(), "no eviction, and a live process")
        self.plane.processes.kill(lacking.pid)
        yield "podmend", f"403, {answer.json()['errors'][0]}; /healthz is 200"
        before, replicas = (
            self._evictions(),
            [self.podmend, function.start(self.plane.processes, self.plane.kubeconfig)],
        )
        with ThreadPoolExecutor(20) as pool:
            list(pool.map(lambda index: replicas[index % 2].changed(sandbox), range(20)))
        self.settle(lambda: self.image("notebook") == "example/agent:4.0", "the new image")
        self.tell(sandbox)
        self.plane.processes.kill(replicas[1].pid)
        evictions = self._evictions() - before
        expect(evictions == 1, f"one eviction, not {evictions}")
        yield "mended", f"with the right, 20 simultaneous events to 2 replicas cause {evictions} eviction"

    def good_change(self) -> Iterator[Line]:
        """Seven Sandboxes get a new image, and nobody is watching"""
        for each in WORKERS:
            metadata = {"name": each, "annotations": {"podmend.dev/min-ready": "4s"}}
            self.api.create(SANDBOX, NAMESPACE, samples.sandbox(each, "example/worker:1.0") | {"metadata": metadata})
        self.settle(lambda: all(map(self.image, WORKERS)), "the pods")
        self._watch_workers(until_states={"UpToDate"})
        before = self._edit_workers(GOOD_IMAGE)
        expect(not self._replaced(before), "the operator to ignore the edit")
        yield "problem", f"the specs say {GOOD_IMAGE}; all {len(WORKERS)} pods still run 1.0"
        self._watch_workers(until_states={"UpToDate", "Held"})
        first = self._replaced(before)
        expect(len(first) == 1, f"one canary, not {len(first)}")
        yield "podmend", f"{first[0]} goes first; the others wait until it has been ready for 4 s"
        self._watch_workers(until_states={"UpToDate"})
        expect(all(self.image(each) == GOOD_IMAGE for each in WORKERS), "the new image everywhere")
        yield "mended", f"the others followed, a few at a time; all {len(WORKERS)} run 2.0, with no command from anyone"

    def bad_change(self) -> Iterator[Line]:
        """The next image crashes, and is about to reach every pod"""
        before = self._edit_workers(f"example/worker:3.0-{kubelet.CRASHING_IMAGE}")
        yield "problem", f"all {len(WORKERS)} Sandboxes now name an image that is ready at first, and crashes after 2 s"
        found = self._watch_workers(until_states={"Stuck", "Held"})
        reached = self._replaced(before)
        expect(len(reached) == 1, f"one canary, not {len(reached)}")
        stopped = [drift for drift in found if drift.get("reason") == "change-failed"]
        expect(len(stopped) == len(WORKERS) - 1, "the change to stop")
        yield "podmend", f"{reached[0]} went first and crashed, so the change is stopped for the other {len(stopped)}"
        self._edit_workers(GOOD_IMAGE)
        self._watch_workers(until_states={"UpToDate"})
        expect(self._replaced(before) == reached and self.image(reached[0]) == GOOD_IMAGE, "only the canary to change")
        yield "mended", f"after a revert {reached[0]} runs 2.0 again; the other {len(stopped)} pods were never touched"

    def template(self) -> Iterator[Line]:
        """A fix is merged into a SandboxTemplate, and reaches no claimed Sandbox"""
        users, fixed = ("alice", "bob", "carol"), "example/agent:1.1"
        template = self.api.create(SANDBOX_TEMPLATE, NAMESPACE, samples.sandbox_template("agent"))
        self.api.create(WARM_POOL, NAMESPACE, samples.warm_pool("agent", 0))
        for user in users:
            self.api.create(SANDBOX_CLAIM, NAMESPACE, samples.sandbox_claim(user, "agent"))
        self.settle(lambda: all(map(self.image, users)), "the claims' pods")

        def drifts() -> list[Obj]:
            return [self.tell(self.get(SANDBOX, user))["drift"] for user in users]

        def volumes() -> list[str]:
            return [uid(self.get(VOLUME_CLAIM, f"home-{user}")) for user in users]

        drifts()
        before = volumes()
        template["spec"]["podTemplate"]["spec"]["containers"][0]["image"] = fixed
        self.api.replace(SANDBOX_TEMPLATE, template)
        stand_ins.step(self.api, NAMESPACE)
        expect(fixed not in map(self.image, users), "the operator to ignore the edit")
        yield "problem", f"the template says {fixed}; all {len(users)} claimed Sandboxes still have their copy of 1.0"
        behind = drifts()
        expect(all(each.get("causes") == ["template"] for each in behind), "all to be behind their template")
        yield "podmend", f"all {len(users)} are behind their template, and wait for an approval or a rollout"
        for user, drift in zip(users, behind, strict=True):
            self.api.patch(
                SANDBOX, NAMESPACE, user, {"metadata": {"annotations": {"podmend.dev/approve": drift["hash"]}}}
            )
        self.settle(lambda: drifts() and all(self.image(user) == fixed for user in users), "the fixed image")
        self.settle(lambda: all(each["state"] == "UpToDate" for each in drifts()), "UpToDate")
        expect(volumes() == before, "the same volume claims")
        yield "mended", f"once approved, all {len(users)} run {fixed}, with the same claims and volumes"

    def _edit_workers(self, image: str) -> dict[str, str]:
        """Gives every worker this image, and returns the UIDs of their pods from before."""
        before = {each: uid(self.get(POD, each)) for each in WORKERS}
        for each in WORKERS:
            self.new_image(each, image)
        return before

    def _replaced(self, before: dict[str, str]) -> list[str]:
        return [each for each in WORKERS if dig(self.get(POD, each), "metadata", "uid") != before[each]]

    def _watch_workers(self, until_states: set[str]) -> list[Obj]:
        """Sends podmend the workers' events until they are in just these states, and returns their drift."""
        found: list[Obj] = []

        def reached() -> bool:
            found[:] = [self.tell(self.get(SANDBOX, each))["drift"] for each in WORKERS]
            return {drift["state"] for drift in found} == until_states

        self.settle(reached, f"the workers to be {' or '.join(sorted(until_states))}")
        return found

    def _evictions(self) -> int:
        return len(self.api.find(EVENT, NAMESPACE, fields="reason=Evicted"))

    def _account_without_leases(self) -> Path:
        self.api.create(SERVICE_ACCOUNT, NAMESPACE, {"metadata": {"name": "no-leases"}})
        metadata = {"metadata": {"name": "no-leases"}}
        rule = {"apiGroups": ["", "policy", SANDBOX.group], "resources": ["*"], "verbs": ["*"]}
        self.api.create(ResourceType(_RBAC, ("v1",), "", "clusterroles"), "", metadata | {"rules": [rule]})
        binding = {
            "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "no-leases"},
            "subjects": [{"kind": "ServiceAccount", "namespace": NAMESPACE, "name": "no-leases"}],
        }
        self.api.create(ResourceType(_RBAC, ("v1",), "", "clusterrolebindings"), "", metadata | binding)
        return self.plane.write_kubeconfig("no-leases", self.plane.token_of(NAMESPACE, "no-leases"))

    @property
    def scenes(self) -> list[Callable[[], Iterator[Line]]]:
        return [
            self.good_change,
            self.bad_change,
            self.template,
            self.spark_connect,
            self.sandbox,
            self.status_size,
            self.stuck_executors,
            self.single_flight,
        ]
