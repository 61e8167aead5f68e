"""Derives `podspec/fields.json` from a real API server.

OpenAPI gives types, merge keys and atomicity. It has few of the defaults and doesn't mark pointers, so those come
from dry runs: a webhook on loopback sees each object after defaulting and before validation.
"""

import base64
import json
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from podmend.local.processes import until
from podmend.model.errors import Refused
from podmend.model.reference import POD_TEMPLATE, ResourceType

WEBHOOKS = ResourceType("admissionregistration.k8s.io", ("v1",), "", "mutatingwebhookconfigurations")
ZEROS = {"string": "", "integer": 0, "boolean": False}
# Of an embedded object's metadata, only these reach a pod or claim.
METADATA = {"labels": {"type": "string", "shape": "map"}, "annotations": {"type": "string", "shape": "map"}}


def from_openapi(schemas):
    table = {"ObjectMeta": METADATA}

    def describe(prop):
        if ref := (prop.get("allOf") or [prop])[0].get("$ref"):
            full = ref.rpartition("/")[2]
            atomic = schemas[full].get("x-kubernetes-map-type") == "atomic"
            return {"type": visit(full)} | ({"atomic": True} if atomic else {})
        if prop["type"] == "array":
            keys = prop.get("x-kubernetes-list-map-keys")
            return describe(prop["items"]) | {"shape": "list"} | ({"keys": keys} if keys else {"atomic": True})
        if prop["type"] == "object":
            atomic = prop.get("x-kubernetes-map-type") == "atomic"
            return describe(prop["additionalProperties"]) | {"shape": "map"} | ({"atomic": True} if atomic else {})
        return {"type": prop["type"]}

    def visit(full):
        short = full.rpartition(".")[2]
        if short not in table and "properties" in schemas[full]:
            table[short] = {}
            table[short] = {name: describe(prop) for name, prop in schemas[full]["properties"].items()}
        return short

    visit("io.k8s.api.core.v1.PodSpec")
    return table


def routes(table):
    """For each type, the shortest chain of fields that leads to it from PodSpec."""
    found, queue = {"PodSpec": ()}, ["PodSpec"]
    for type_ in queue:
        for name, field in table[type_].items():
            if field["type"] in table and field["type"] not in found:
                found[field["type"]] = (*found[type_], (name, field.get("shape") == "list"))
                queue.append(field["type"])
    return found


def nest(route, value):
    for name, listed in reversed(route):
        value = {name: [value] if listed else value}
    return value


def unnest(route, value):
    for name, listed in route:
        value = value[name][0] if listed else value[name]
    return value


@contextmanager
def defaulter(plane):
    """Yields a function from a PodSpec, valid or not, to what the API server's decoding and defaulting make of it."""
    seen = []

    class Capture(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            seen.append(request["object"]["template"]["spec"])
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(review | {"response": {"uid": request["uid"], "allowed": False}}).encode())

        def log_message(self, *_):
            pass

    def defaulted(spec):
        seen.clear()
        body = {"metadata": {"name": "probe", "labels": {"probe": "defaults"}}, "template": {"spec": spec}}
        with suppress(Refused):
            plane.api.create(POD_TEMPLATE, "default", body, dry_run=True)
        return seen[0] if seen else None

    server = ThreadingHTTPServer(("127.0.0.1", 0), Capture)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(plane.certificate, plane.certificate.with_suffix(".key"))
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    webhook = {
        "name": "defaults.podmend.test",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "objectSelector": {"matchLabels": {"probe": "defaults"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["podtemplates"]}],
        "clientConfig": {
            "url": f"https://127.0.0.1:{server.server_port}",
            "caBundle": base64.b64encode(plane.certificate.read_bytes()).decode(),
        },
    }
    made = plane.api.create(WEBHOOKS, "", {"metadata": {"name": "defaults"}, "webhooks": [webhook]})
    try:
        until(lambda: defaulted({}), "the webhook")
        yield defaulted
    finally:
        plane.api.delete(WEBHOOKS, "", "defaults", made["metadata"]["uid"])
        server.shutdown()
        server.server_close()


def derive(plane):
    table = from_openapi(plane.api.send("GET", "/openapi/v3/api/v1").json()["components"]["schemas"])
    with defaulter(plane) as defaulted:
        for type_, route in routes(table).items():
            fields = {name: field for name, field in table[type_].items() if "shape" not in field}
            zeros = {name: ZEROS[field["type"]] for name, field in fields.items() if field["type"] in ZEROS}
            bare = unnest(route, defaulted(nest(route, {})))
            zeroed = unnest(route, defaulted(nest(route, zeros)))
            for name, field in fields.items():
                if name in zeros and zeroed.get(name) != bare.get(name):
                    field["pointer"] = True
                if field["type"] not in table and bare.get(name):
                    field["default"] = bare[name]
    return table


def render(table):
    """One line for each field, so that a new Kubernetes release makes a readable diff."""
    blocks = (
        f' "{type_}": {{\n' + ",\n".join(f'  "{name}": {json.dumps(fields[name])}' for name in sorted(fields)) + "\n }"
        for type_, fields in sorted(table.items())
    )
    return "{\n" + ",\n".join(blocks) + "\n}\n"
