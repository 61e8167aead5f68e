"""The cluster that `make e2e` was given, and one test's namespace on it."""

import json
import re
import threading
import time
from datetime import timedelta

import pytest

from podmend.cluster.api import Call
from podmend.cluster.installation import KNATIVE_SERVICE
from podmend.cluster.settings import Cluster
from podmend.doctor.runtime import EVENTING
from podmend.local import samples
from podmend.local.processes import until
from podmend.local.types import SANDBOX
from podmend.model.objects import annotations, dig, is_ready, name, parse_time, terminating, uid
from podmend.model.reference import POD, SECRET
from tests.support import install, tools

HOME = "podmend"
CHART = tools.ROOT / "infra/chart"
NEW = [{"name": "VERSION", "value": "2"}]
POLICY = ("policy.mode=enforce", "policy.max-restarts=1")
TOKEN = "e2e-token"
"""Both the token and the name of its Secret."""
_SCRAPE = (
    "import sys, urllib3; "
    "print(urllib3.request('GET', sys.argv[1], headers={'Authorization': 'Bearer ' + sys.argv[2]}).data.decode())"
)
SERVE = "trap 'sleep 2; echo finished > /dev/termination-log; exit' TERM; sleep 9999 & wait"
"""A workload that needs two seconds to end, and says when it got them."""


def wait(condition, what, seconds=180):
    return until(lambda: condition() or time.sleep(0.5), what, seconds)


class NodeCluster:
    def __init__(self, kubeconfig, image, scratch):
        self.kubeconfig, self.image, self._scratch = kubeconfig, image, scratch
        self.api = Cluster({}, str(kubeconfig)).api.acting_as("kubectl")
        self._installed = None

    def attempt(self, *command):
        return tools.run(*command, kubeconfig=self.kubeconfig, env={"KUBECACHEDIR": str(self._scratch)}, input="")

    def run(self, *command):
        done = self.attempt(*command)
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
        return done.stdout

    def install(self, *settings, chart=CHART, image=None, values="--reset-values"):
        """Installs or upgrades, and waits until the pods of the former release are gone."""
        if "runtime=knative" in settings and not self.api.served(KNATIVE_SERVICE):
            pytest.skip("it needs Knative Serving and Eventing")
        repository, _, tag = (image or self.image).rpartition(":")
        flags = [f"--set={each}" for each in (f"image.repository={repository}", *POLICY, *settings)]
        if chart == CHART:
            flags.append(f"--set=tokenSecret={TOKEN}")
            if not self.api.get(SECRET, HOME, TOKEN):
                self.api.create(SECRET, HOME, {"metadata": {"name": TOKEN}, "stringData": {"token": TOKEN}})
        command = ("helm", "upgrade", "--install", "podmend", chart, "-n", HOME, values, *flags)
        if self._installed != (command, tag):
            if settings and self._installed and self._runs_on_knative() != ("runtime=knative" in settings):
                self.uninstall()
            self.run(*command, f"--set-string=image.tag={tag}", "--wait", "--timeout=4m")
            if self._runs_on_knative():
                self._await_knative()
            wait(lambda: not any(map(terminating, self.api.find(POD, HOME))), "the old pods to end")
            self._installed = (command, tag)

    def _runs_on_knative(self):
        return bool(self.api.served(KNATIVE_SERVICE) and self.api.get(KNATIVE_SERVICE, HOME, "podmend"))

    def _await_knative(self):
        """Helm doesn't wait for its objects."""
        kinds = ",".join(each.qualified for each in (KNATIVE_SERVICE, *EVENTING))
        self.run("kubectl", "-n", HOME, "wait", kinds, "--all", "--for=condition=Ready", "--timeout=4m")

    def uninstall(self):
        """As docs/install.md says."""
        self._installed = None
        self.run("helm", "uninstall", "podmend", "-n", HOME, "--ignore-not-found", "--wait", "--cascade=foreground")
        self.run("kubectl", "-n", HOME, "delete", "jobs", "--all", "--cascade=foreground")
        self.run("podmend", "cleanup")

    def replicas(self):
        selectors = ("app.kubernetes.io/component=function", "serving.knative.dev/service=podmend")
        return [pod for selector in selectors for pod in self.api.find(POD, HOME, selector)]

    def metric(self, replica, pattern, port=8080):
        """The sum of a replica's series that match. The API server's proxy would pass no token on."""
        scrape = ("/opt/podmend/bin/python", "-c", _SCRAPE, f"http://127.0.0.1:{port}/metrics", TOKEN)
        text = self.run("kubectl", "-n", HOME, "exec", replica, "-c", "serve", "--", *scrape)
        return sum(map(float, re.findall(rf"^podmend_{pattern} (\S+)$", text, re.MULTILINE)))

    def await_sweep(self):
        def latest():
            return max(self.metric(name(pod), "last_sweep_timestamp_seconds") for pod in self.replicas())

        before = latest()
        wait(lambda: latest() > before, "a sweep")

    def findings(self, *flags):
        report = json.loads(self.attempt("podmend", "doctor", "-A", "-o", "json", *flags).stdout)
        return [each["message"] for each in report["findings"]]


class Team:
    """A namespace. It watches its pods, so that no short-lived state escapes a test."""

    def __init__(self, cluster, namespace):
        self.cluster, self.api, self.ns = cluster, cluster.api, namespace
        self.seen, self.most_down = {}, 0
        """The last state of every pod that there has been, by UID, and the most that were down at once."""
        query = {
            "watch": "true",
            "resourceVersion": next(self.api.listing(POD, namespace))["metadata"]["resourceVersion"],
        }
        changes = self.api.open(Call("watch", POD, namespace, query=query), stream_for=3600)
        threading.Thread(target=self._follow, args=[changes], daemon=True).start()

    def _follow(self, changes):
        ready, were_ready = set(), set()
        for change in map(json.loads, changes):
            pod = change["object"]
            self.seen[uid(pod)] = pod
            (ready.add if is_ready(pod) and not terminating(pod) else ready.discard)(name(pod))
            were_ready |= ready
            self.most_down = max(self.most_down, len(were_ready - ready))

    def add(self, obj, **policy):
        notes = {f"podmend.dev/{key.replace('_', '-')}": value for key, value in policy.items()}
        metadata = obj["metadata"] | {"annotations": notes}
        return install.create(self.api, obj | {"metadata": metadata}, self.ns)

    def sandbox(self, box, volumes=(), **container):
        """podmend's own image serves as the workload, so the cluster needs no other."""
        made = samples.sandbox(box, self.cluster.image)
        spec = made["spec"]["podTemplate"]["spec"]
        spec["volumes"] = list(volumes)
        spec["containers"][0] |= {"command": ["sh", "-c", SERVE], **container}
        return made

    def fleet(self, size, **policy):
        """The names of as many running Sandboxes, each of which podmend has seen."""
        boxes = [name(self.add(self.sandbox(f"box-{number}"), **policy)) for number in range(size)]
        self.await_current(*boxes)
        return boxes

    def edit(self, *boxes, **container):
        for box in boxes:
            spec = self.api.get(SANDBOX, self.ns, box)["spec"]["podTemplate"]["spec"]
            spec["containers"][0] |= container
            self.api.patch(SANDBOX, self.ns, box, {"spec": {"podTemplate": {"spec": spec}}})

    def pod(self, pod_name):
        return self.api.get(POD, self.ns, pod_name)

    def pods_of(self, *boxes):
        """How many pods each has had."""
        return [sum(name(pod) == box for pod in list(self.seen.values())) for box in boxes]

    def evicted_at(self, box):
        """When its first pod was told to end."""
        meta = next(pod["metadata"] for pod in list(self.seen.values()) if name(pod) == box)
        return parse_time(meta["deletionTimestamp"]) - timedelta(seconds=meta["deletionGracePeriodSeconds"])

    def inside(self, pod_name, *command):
        return self.cluster.run("kubectl", "-n", self.ns, "exec", pod_name, "--", *command)

    def verdict(self, resource, type_=SANDBOX):
        notes = annotations(self.api.get(type_, self.ns, resource))
        return {key.removeprefix("podmend.dev/"): text for key, text in notes.items()}

    def await_hold(self, box, words):
        def held():
            verdict = self.verdict(box)
            return verdict["drift"] == "Held" and words in verdict["message"]

        wait(held, f"{box} to be held with {words!r}")

    def runs(self, box, **container):
        """Whether its pod is ready, and its container has these fields."""
        pod = self.pod(box)
        up = pod and is_ready(pod) and not terminating(pod)
        return up and container.items() <= pod["spec"]["containers"][0].items()

    def await_current(self, *boxes, **container):
        """Until they run with these fields, and podmend says so too."""

        def current(box):
            return self.runs(box, **container) and self.says_current(box)

        wait(lambda: all(map(current, boxes)), f"{', '.join(boxes)} to be up to date and ready", 120 + 60 * len(boxes))

    def says_current(self, resource, type_=SANDBOX):
        return {"drift": "UpToDate", "readiness": "Ready"}.items() <= self.verdict(resource, type_).items()

    def last_words(self):
        """What each pod that has ended wrote to its termination log."""
        ended = (dig(pod, "status", "containerStatuses") or [{}] for pod in self.seen.values() if terminating(pod))
        return [dig(statuses[0], "state", "terminated", "message") for statuses in ended]
