"""The least that a function can do, to measure podmend against."""

import functools
import json
import os


def nothing(request):
    return "", 204


@functools.cache
def pool():
    import urllib3

    headers = {"Authorization": f"Bearer {os.environ['TOKEN']}"}
    return urllib3.HTTPSConnectionPool(
        "127.0.0.1", int(os.environ["PORT_OF_API"]), maxsize=8, ca_certs=os.environ["CA"], headers=headers
    )


def same_reads(request):
    if request.method == "GET":
        return "ok"
    named = request.get_json()
    for root, plural in (("/apis/agents.x-k8s.io/v1beta1", "sandboxes"), ("/api/v1", "pods")):
        assert json.loads(
            pool().request("GET", f"{root}/namespaces/{named['namespace']}/{plural}/{named['name']}").data
        )["spec"]
    return "", 204
