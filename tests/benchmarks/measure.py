"""What the benchmarks share."""

import re
import statistics
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from podmend.local import function, kubelet, samples, sandbox_operator
from podmend.local.types import SANDBOX
from podmend.model.objects import name
from podmend.model.reference import POD
from tests.support.tools import BIN, ROOT

HERE = Path(__file__).parent


def interleaved(rounds, **contenders):
    """Each contender returns a tuple of figures. Returns the median of each."""
    figures = defaultdict(list)
    for _ in range(rounds):
        for label, contender in contenders.items():
            figures[label].append(contender())
    return [list(map(statistics.median, zip(*each, strict=True))) for each in figures.values()]


def timed(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def in_parallel(action, items):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(action, items))


def command(target):
    source = ROOT / "functions/main.py" if target == "reconcile" else HERE / "bare_function.py"
    return [BIN / "functions-framework", "--source", source, "--target", target]


def bare_variables(plane):
    return {"PORT_OF_API": str(plane.port), "TOKEN": plane.token, "CA": str(plane.certificate)}


def start_kopf(plane, namespace):
    words = [BIN / "kopf", "run", "--standalone", "--quiet", "-n", namespace, HERE / "kopf_operator.py"]
    return plane.processes.start("kopf", words, function.clean_environment(plane.kubeconfig, {}))


def mebibytes(pid, field="VmRSS"):
    """Of a process and each of its children."""
    pids = [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return [int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{each}/status").read_text())[1]) / 1024 for each in pids]


def requests(plane, verbs, resources):
    """From the API server's own counters."""
    text = plane.api.send("GET", "/metrics", headers={"Accept": "text/plain"}).data.decode()
    pattern = rf'^apiserver_request_total{{.*dry_run="".*resource="(?:{resources})".*verb="(?:{verbs})".*}} (\S+)$'
    return int(sum(map(float, re.findall(pattern, text, re.MULTILINE))))


def running_sandbox(plane, namespace, label):
    box = plane.api.create(SANDBOX, namespace, samples.sandbox(label))
    replace_pod(plane, box)
    return box


def replace_pod(plane, box):
    namespace = box["metadata"]["namespace"]
    pod = plane.api.acting_as("sandbox-controller").create(POD, namespace, sandbox_operator.pod(box))
    plane.api.acting_as("kubelet").patch(POD, namespace, name(pod), {"status": kubelet.status(pod)}, "status")


def populate(plane, namespace, count):
    plane.add_namespace(namespace)
    return in_parallel(lambda number: running_sandbox(plane, namespace, f"box-{number}"), range(count))
