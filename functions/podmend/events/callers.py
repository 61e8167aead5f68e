"""Who may learn what from an answer. Sandboxes run untrusted code, and Knative's gateway relays for any pod."""

import hmac
from collections.abc import Mapping
from enum import Enum, auto

from podmend.cluster.settings import Variables


class Caller(Enum):
    STRANGER = auto()
    """It can make podmend look, and learns only the status."""
    RELAY = auto()
    """The chart's own relay, which is also told when to send a resource's event again."""
    TRUSTED = auto()
    """It has the token, or the function is a local one that has none."""


def identify(given: Variables, authorization: str) -> Caller:
    if not (given.token or given.installed) or _bears(authorization, given.token):
        return Caller.TRUSTED
    return Caller.RELAY if _bears(authorization, given.relay_key) else Caller.STRANGER


def _bears(authorization: str, secret: str) -> bool:
    scheme, _, shown = authorization.partition(" ")
    return bool(secret) and scheme.lower() == "bearer" and hmac.compare_digest(shown.strip().encode(), secret.encode())


def relay_headers(given: Variables) -> Mapping[str, str]:
    secret = given.relay_key or given.token
    return {"Authorization": f"Bearer {secret}"} if secret else {}
