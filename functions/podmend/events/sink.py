"""Sends CloudEvents."""

from collections.abc import Mapping

import urllib3
from cloudevents.conversion import to_binary
from cloudevents.http import CloudEvent

from podmend.model.objects import Obj

_POOL = urllib3.PoolManager(maxsize=8, retries=False)


def send(
    url: str, type_: str, data: Obj, source: str = "podmend", timeout: float = 120, credentials: Mapping[str, str] = {}
) -> tuple[int, Mapping[str, str]]:
    """The answer's status and headers. The status is 0 if none came."""
    headers, body = to_binary(
        CloudEvent({"type": type_, "source": source, "datacontenttype": "application/json"}, data)
    )
    try:
        limit = urllib3.Timeout(connect=5, read=timeout)
        answer = _POOL.request(
            "POST", url, body=body, headers={**headers, **credentials}, timeout=limit, redirect=False
        )
    except urllib3.exceptions.HTTPError:
        return 0, {}
    return answer.status, answer.headers
