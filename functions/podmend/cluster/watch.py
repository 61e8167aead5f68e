"""Follows the metadata of a type's objects, through lost connections, expired versions and restarts."""

from collections.abc import Iterator

import urllib3

from podmend.cluster.api import METADATA, METADATA_LIST, Api, Call
from podmend.cluster.decode import decode
from podmend.model.errors import Unreachable
from podmend.model.objects import Obj
from podmend.model.reference import ResourceType

_SECONDS = 300


def changes(api: Api, type_: ResourceType, namespace: str, selector: str) -> Iterator[tuple[str, Obj]]:
    """Yields what exists as `LISTED`, then `("START", {})`, and then each change. Raises on any failure.

    It starts over in the same way whenever changes may have been missed.
    """
    while True:
        for page in api.listing(type_, namespace, selector, accept=METADATA_LIST):
            yield from (("LISTED", obj) for obj in page["items"])
        version = page["metadata"]["resourceVersion"]
        yield "START", {}
        while version:
            query = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": _SECONDS}
            query |= {"resourceVersion": version, "labelSelector": selector}
            for change in _stream(api, Call("watch", type_, namespace, query=query, headers={"Accept": METADATA})):
                if change["type"] == "ERROR":
                    if change["object"].get("code") != 410:
                        raise Unreachable(f"the watch of {type_.qualified} failed with {change['object'].get('code')}")
                    version = ""
                    break
                version = change["object"]["metadata"]["resourceVersion"]
                if change["type"] != "BOOKMARK":
                    yield change["type"], change["object"]


def _stream(api: Api, call: Call) -> Iterator[Obj]:
    answer = api.open(call, stream_for=_SECONDS + 30)
    try:
        yield from map(decode, answer)
    except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
        raise Unreachable(f"the watch of {call.resource} broke off") from error
    finally:
        answer.close()
        answer.release_conn()
