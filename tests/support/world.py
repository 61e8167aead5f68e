"""One test's namespace on the real API server. podmend runs as the chart's account, behind the recording proxy."""

import copy
import itertools
import json
from datetime import timedelta

from podmend.cluster import budget
from podmend.cluster.access import denied
from podmend.cluster.installation import CRON_JOB, DEPLOYMENT
from podmend.cluster.settings import Cluster
from podmend.events.dispatch import dispatch
from podmend.events.parse import Event, Ping, ResourceEvent
from podmend.kinds.registry import kind_of
from podmend.local import function, kubelet, samples, stand_ins
from podmend.local.processes import until
from podmend.local.types import SANDBOX
from podmend.model.access import Right
from podmend.model.objects import annotations, name, terminating, uid
from podmend.model.purpose import ALL_JOBS
from podmend.model.reference import CONFIG_MAP, EVENT, LEASE, POD, Ref, ResourceType
from tests.support import install, tools, warm
from tests.support.observations import AT_ONCE
from tests.support.proxy import Proxy

_NUMBERS = itertools.count()


def variables(settings):
    return {f"PODMEND_{key.upper()}": str(value) for key, value in settings.items()}


class World:
    def __init__(self, plane, namespace=None):
        self.plane, self.api, self.ns = plane, plane.api, namespace or f"test-{next(_NUMBERS)}"
        plane.add_namespace(self.ns)
        self.proxy, self._started = Proxy(plane), []
        self.kubeconfig = plane.write_kubeconfig(self.ns, plane.account_token, self.proxy.url)
        self.settings = {"home": self.ns, "namespaces": self.ns, "replacement_check": plane.replacement_check}
        self.settings |= AT_ONCE
        self.stand_ins, self._clusters = stand_ins.ALL, {}
        self.programs = warm.programs()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for pid in self._started:
            self.plane.processes.kill(pid)
        self.proxy.close()
        # Each command searches the whole cluster for an installation, and mustn't find an earlier test's.
        for type_, each in (
            (CONFIG_MAP, "podmend"),
            (DEPLOYMENT, "podmend"),
            (CRON_JOB, "podmend"),
            (LEASE, budget.NAME),
        ):
            if left := self.api.get(type_, self.ns, each):
                self.delete(left)

    # The cluster, as its administrator.

    def add(self, obj, **policy):
        obj = copy.deepcopy(obj)
        notes = {f"podmend.dev/{key.replace('_', '-')}": str(value) for key, value in policy.items()}
        obj["metadata"]["annotations"] = annotations(obj) | notes
        return install.create(self.api, obj, self.ns)

    def get(self, obj):
        return self.api.get(install.type_of(obj), self.ns, name(obj))

    def patch(self, obj, body, subresource=""):
        return self.api.patch(install.type_of(obj), self.ns, name(obj), body, subresource)

    def annotate(self, obj, **policy):
        notes = {f"podmend.dev/{key.replace('_', '-')}": value for key, value in policy.items()}
        return self.patch(obj, {"metadata": {"annotations": notes}})

    def delete(self, obj, **options):
        self.api.delete(install.type_of(obj), self.ns, name(obj), uid(obj), **options)

    def pod(self, pod_name):
        return self.api.get(POD, self.ns, pod_name)

    def leaving(self, pod_name):
        """Whether the pod is terminating or gone."""
        return (pod := self.pod(pod_name)) is None or terminating(pod)

    def remove(self, pod):
        """Deletes a pod with no grace period."""
        self.delete(pod, gracePeriodSeconds=0)

    def pods(self, selector=""):
        return [pod | {"apiVersion": "v1", "kind": "Pod"} for pod in self.api.find(POD, self.ns, selector)]

    def edit(self, sandbox, image=None, **pod_spec):
        spec = self.get(sandbox)["spec"]["podTemplate"]["spec"]
        spec["containers"][0]["image"] = image or spec["containers"][0]["image"]
        return self.patch(sandbox, {"spec": {"podTemplate": {"spec": spec | pod_spec}}})

    def end_terminations(self):
        """Lets the kubelet alone work, so that no operator builds a replacement yet."""
        self.settle([kubelet.step])

    def settle(self, only=None):
        """Lets the stand-ins work until they have nothing left to do."""
        writes, empty, api = [], {}, copy.copy(self.api)

        def send(method, path, *rest):
            """Most types have no object here, and are listed again only after a stand-in has made one."""
            collection, _, query = path.partition("?")
            writes.append(method != "GET")
            if method == "POST":
                empty.pop(collection, None)
            if not query.startswith("limit="):  # Only a list of the whole type starts so.
                return self.api.send(method, path, *rest)
            answer = empty.get(collection) or self.api.send(method, path, *rest)
            if b'"items":[]' in answer.data:
                empty[collection] = answer
            return answer

        api.send = send
        for _ in range(30):
            writes.clear()
            stand_ins.step(api, self.ns, only or self.stand_ins)
            if not any(writes):
                return
        raise AssertionError("the stand-ins never settle")

    def running(self, obj=None, **policy):
        """A resource whose pods run, and which podmend has seen."""
        made = self.add(obj or samples.sandbox("box"), **policy)
        self.settle()
        self.event(made)
        return self.get(made)

    def replay(self, items):
        """Creates recorded objects, owners first, and returns the resource."""
        uids, made = {}, []
        for item in sorted(items, key=lambda each: (each is not items[0], "exec" in name(each))):
            item = json.loads(json.dumps(item).replace("namespace=spark ", f"namespace={self.ns} "))
            meta, status = item["metadata"], item.pop("status", None)
            item["metadata"] = {key: meta[key] for key in ("name", "labels", "annotations") if key in meta}
            item["metadata"]["ownerReferences"] = [
                ref | {"uid": uids[ref["uid"]]} for ref in meta.get("ownerReferences", ())
            ]
            if item["kind"] == "Pod":
                self.as_sent(item["spec"])
            for key in ("clusterIP", "clusterIPs"):
                item.get("spec", {}).pop(key, None)
            made.append(install.create(self.api.acting_as("operator"), item, self.ns))
            uids[meta["uid"]] = uid(made[-1])
            if status and item["kind"] not in ("Service", "PersistentVolumeClaim"):
                self.patch(item, {"status": status}, "status")
        return self.get(made[0])

    def as_sent(self, spec):
        """Takes out what admission had added to a recorded pod."""
        for holder, key in ((spec, "volumes"), *((each, "volumeMounts") for each in spec["containers"])):
            holder[key] = [each for each in holder.get(key, ()) if not each["name"].startswith("kube-api-access")]
        for key in ("tolerations", "priority", "preemptionPolicy"):
            spec.pop(key, None)
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": spec["serviceAccountName"]}}
        if not self.get(account):
            self.add(account)

    # podmend.

    def cluster(self, **settings):
        key = json.dumps(self.settings | settings)
        if key not in self._clusters:
            self._clusters[key] = Cluster(variables(self.settings | settings), str(self.kubeconfig))
        return self._clusters[key]

    def use_defaults(self):
        """From now on podmend has no variable for its mode or its pace."""
        self.settings = {key: value for key, value in self.settings.items() if key not in AT_ONCE}

    def forget_settings(self):
        """As if the 30 s had passed for which a process keeps the ConfigMap and the Namespaces."""
        self._clusters.clear()

    def ref(self, obj):
        return Ref(kind_of(obj["apiVersion"], obj["kind"]).name, self.ns, name(obj))

    def send(self, subject, jobs=ALL_JOBS, **settings):
        return dispatch(self.cluster(**settings), jobs, Event("test", "test", subject))

    def event(self, obj, **settings):
        outcome = self.send(ResourceEvent(self.ref(obj)), **settings)
        assert not outcome.errors
        return outcome.results.get(self.ref(obj))

    def sweep(self, **settings):
        outcome = self.send(Ping(), **settings)
        assert not outcome.errors
        return {ref.name: result for ref, result in outcome.results.items()}

    def mend(self, obj, **settings):
        """An event, the operator's answer to it, and that answer's event."""
        self.event(obj, **settings)
        self.settle()
        return self.event(obj, **settings)

    def cli(self, *words, admin=False, input=None, **settings):
        kubeconfig, env = self.plane.kubeconfig if admin else self.kubeconfig, variables(self.settings | settings)
        return tools.run("podmend", *words, kubeconfig=kubeconfig, env=env, input=input or "")

    def serve(self, target="reconcile", env=None, **settings):
        command = [
            self.programs / "functions-framework",
            f"--source={tools.ROOT}/functions/main.py",
            "--target",
            target,
        ]
        environ = variables(self.settings | settings) | (env or {})
        started = function.start(self.plane.processes, self.kubeconfig, environ, command)
        self._started.append(started.pid)
        return started

    def start(self, *words):
        """A command in the background. Its output goes to the log `COMMAND-NAMESPACE`."""
        environ = function.clean_environment(self.kubeconfig, variables(self.settings))
        self._started.append(
            self.plane.processes.start(f"{words[0]}-{self.ns}", [self.programs / "podmend", *words], environ)
        )
        return self._started[-1]

    def relay(self, url, *flags):
        self.start("relay", "--sink", url, *flags)

    def account(self, rules):
        """From now on podmend has only these rights, in this namespace."""
        account, rbac = f"limited-{next(_NUMBERS)}", "rbac.authorization.k8s.io"
        head = {"apiVersion": f"{rbac}/v1", "metadata": {"name": account}}
        self.add({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account}})
        self.add(head | {"kind": "Role", "rules": rules})
        subjects = [{"kind": "ServiceAccount", "name": account, "namespace": self.ns}]
        self.add(head | {"kind": "RoleBinding", "roleRef": {"kind": "Role", "name": account}, "subjects": subjects})
        self.kubeconfig = self.plane.write_kubeconfig(account, self.plane.token_of(self.ns, account), self.proxy.url)
        self.forget_settings()
        api, rule = self.cluster().api, rules[0]
        right = Right(ResourceType(rule["apiGroups"][0], (), "", rule["resources"][0]), tuple(rule["verbs"][:1]))
        until(lambda: not denied(api, right, self.ns), "the role to take effect")
        return account

    def later(self, **span):
        """Moves the API server's clock on, as podmend sees it."""
        self.proxy.shift += timedelta(**span)

    # What happened.

    @property
    def evictions(self):
        return sum(call.evicts and call.status == 201 for call in self.proxy.calls)

    def calls_of(self, action):
        start = len(self.proxy.calls)
        action()
        return self.proxy.calls[start:]

    def writes_of(self, action):
        return [call for call in self.calls_of(action) if call.writes]

    def verdict(self, obj):
        return {key.removeprefix("podmend.dev/"): text for key, text in annotations(self.get(obj)).items()}

    def events(self, type_=None):
        return [
            each for each in self.api.find(EVENT, self.ns, fields="source=podmend") if type_ in (None, each["type"])
        ]

    def budget(self):
        return budget.read(self.api, self.settings["home"], self.ns).lists

    def image(self, pod_name="box"):
        return self.pod(pod_name)["spec"]["containers"][0]["image"]

    def fleet(self, size):
        boxes = [self.api.create(SANDBOX, self.ns, samples.sandbox(f"box-{index:02}")) for index in range(size)]
        self.settle()
        self.sweep()
        return boxes
