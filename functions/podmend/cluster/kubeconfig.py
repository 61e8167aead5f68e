"""Chooses a context from kubeconfig files as kubectl does.

The `kubernetes` package lets the last file's `current-context` win, which can be another cluster than kubectl's.
"""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from podmend.model.errors import BadInput
from podmend.model.objects import Obj, dig
from podmend.model.text import decoded

_FILES = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass(frozen=True)
class Context:
    name: str
    namespace: str
    cluster: Obj
    user: Obj


def _parsed(data: bytes) -> Any:
    text = decoded(data)
    with suppress(ValueError):
        return json.loads(text)
    from podmend.model import kubeyaml  # Slow to import.

    return next((document for _, document in kubeyaml.documents(text) if document), {})


def _anchored(entry: Obj, folder: Path) -> Obj:
    """Without its empty fields, and with paths that no longer depend on the file that it came from."""
    kept: Obj = {key: str(folder / value) if key in _FILES else value for key, value in entry.items() if value}
    if os.sep in (command := dig(kept, "exec", "command") or ""):
        kept["exec"] = kept["exec"] | {"command": str(folder / command)}
    return kept


def choose(paths: Sequence[Path], name: str | None) -> Context:
    """The first file to set a value, or to define a name, wins."""
    entries: dict[tuple[str, str], Obj] = {}
    for path in paths:
        try:
            config, own = _parsed(path.read_bytes()), {}
            name = name or config.get("current-context")
            for kind in ("context", "cluster", "user"):
                for each in config.get(f"{kind}s") or ():
                    own[kind, str(each["name"])] = _anchored(each.get(kind) or {}, path.absolute().parent)
        except OSError as error:
            raise BadInput(f"can't use the kubeconfig {path}: {error.strerror}") from error
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            # A parser's message could quote the file, which holds credentials.
            raise BadInput(f"can't use the kubeconfig {path}: malformed") from error
        entries = own | entries
    where = f"the kubeconfig {os.pathsep.join(map(str, paths))}"

    def entry(kind: str, key: object) -> Obj:
        if (kind, str(key)) not in entries:
            raise BadInput(f"{where} has no {kind} named {key}")
        return entries[kind, str(key)]

    if not name:
        raise BadInput(f"{where} has no current-context: pass --context")
    context = entry("context", name)
    if not isinstance((cluster := entry("cluster", context.get("cluster", '""'))).get("server"), str):
        raise BadInput(f"{where} names no server for the context {name}")
    user = entry("user", context["user"]) if "user" in context else {}
    return Context(str(name), str(context.get("namespace", "default")), cluster, user)
