"""Thousands of claimed Sandboxes."""

import re
from collections import Counter

from podmend.events.parse import PING
from podmend.local import function, samples, sandbox_claims
from podmend.local.sandbox_operator import controlled_by
from podmend.local.types import SANDBOX, SANDBOX_CLAIM, SANDBOX_TEMPLATE, WARM_POOL
from podmend.model.objects import annotations
from tests.benchmarks import measure
from tests.benchmarks.fleet import UNHURRIED
from tests.support.proxy import Proxy

COUNT, TEMPLATES, NAMESPACE = 2000, 4, "claimed"
_RELATIVE = re.compile(r"/sandbox(claims|templates|warmpools)(/?)")


def _populate(plane):
    plane.add_namespace(NAMESPACE)
    templates = []
    for number in range(TEMPLATES):
        wanted = samples.sandbox_template(f"agent-{number}") | {"spec": samples.sandbox("")["spec"]}
        templates.append(plane.api.create(SANDBOX_TEMPLATE, NAMESPACE, wanted))
        plane.api.create(WARM_POOL, NAMESPACE, samples.warm_pool(f"agent-{number}", 0))

    def claim(number):
        made = samples.sandbox_claim(f"box-{number}", f"agent-{number % TEMPLATES}")
        owners = controlled_by(plane.api.create(SANDBOX_CLAIM, NAMESPACE, made))
        box = sandbox_claims.sandbox_from(templates[number % TEMPLATES])
        box["metadata"] |= {"name": f"box-{number}", "ownerReferences": owners}
        measure.replace_pod(plane, plane.api.acting_as("sandbox-controller").create(SANDBOX, NAMESPACE, box))

    measure.in_parallel(claim, range(COUNT))
    return templates


def sweep(plane):
    templates, proxy = _populate(plane), Proxy(plane)
    podmend = function.start(plane.processes, plane.write_kubeconfig("proxied", plane.token, proxy.url), UNHURRIED)

    def swept(title):
        proxy.calls.clear()
        seconds = measure.timed(lambda: podmend.send(PING, {}))
        found = filter(None, (_RELATIVE.search(call.path) for call in proxy.calls if call.method == "GET"))
        reads = Counter("single" if each[2] else each[1] for each in found)
        pages = (
            f"{reads['claims']} pages of claims, {reads['warmpools']} of pools and {reads['templates']} of templates"
        )
        singly = f"{reads['single']} read singly"
        return f"{title}: {seconds:.1f} s, {len(proxy.calls):,} requests; {pages}, {singly}"

    yield swept(f"the first sweep of {COUNT:,}")
    yield swept("settled")
    for template in templates:
        template["spec"]["podTemplate"]["spec"]["containers"][0]["image"] = "example/agent:2.0"
        plane.api.replace(SANDBOX_TEMPLATE, template)
    yield swept("all fall behind")
    states = Counter(annotations(each)["podmend.dev/drift"] for each in plane.api.find(SANDBOX, NAMESPACE))
    assert states == {"Drifted": COUNT}, states
    yield swept("all stay behind")
