"""Corrects the `kubernetes` package where it would reach another cluster, or be another user, than kubectl."""

import logging
import os
import threading
from collections.abc import Sequence
from datetime import UTC, datetime
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any
from urllib.parse import quote

from kubernetes.config import kube_config

from podmend.model import kubeyaml
from podmend.model.errors import BadInput
from podmend.model.objects import Obj
from podmend.model.text import decoded

_FILES = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


def _anchored(entry: Obj, folder: Path) -> Obj:
    """Without its empty fields, and with paths that no longer depend on the file that it came from."""
    kept: Obj = {key: str(folder / value) if key in _FILES else value for key, value in entry.items() if value}
    if os.sep in (command := kept.get("exec", {}).get("command", "")):
        kept["exec"] = kept["exec"] | {"command": str(folder / command)}
    return kept


def choose(paths: Sequence[Path], name: str | None) -> tuple[str, Obj, Obj, Obj]:
    """A context's name, the context, its cluster and its user.

    As for kubectl, the first file to set a value or to define a name wins. The library lets the last file's
    `current-context` win, and can't read an empty file or UTF-16.
    """
    entries: dict[tuple[str, str], Obj] = {}
    for path in paths:
        try:
            config: Obj = next((each for _, each in kubeyaml.documents(decoded(path.read_bytes())) if each), {})
            name = name or config.get("current-context")
            listed = ((kind, each) for kind in ("context", "cluster", "user") for each in config.get(f"{kind}s") or ())
            own = {
                (kind, str(each["name"])): _anchored(each.get(kind) or {}, path.absolute().parent)
                for kind, each in listed
            }
        except OSError as error:
            raise BadInput(f"can't use the kubeconfig {path}: {error.strerror}") from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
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
    return str(name), context, cluster, entry("user", context["user"]) if "user" in context else {}


def impersonation(user: Obj) -> tuple[tuple[str, str], ...]:
    """The library ignores it, and would act with the rights that the user has put aside."""
    given = {"User": [user.get("as")], "Uid": [user.get("as-uid")], "Group": user.get("as-groups", ())}
    given |= {f"Extra-{quote(key, safe='')}": values for key, values in user.get("as-user-extra", {}).items()}
    return tuple((f"Impersonate-{key}", str(value)) for key, values in given.items() for value in values if value)


class Loader(kube_config.KubeConfigLoader):  # type: ignore[misc]
    """The library's loader, for one cluster and user."""

    def __init__(self, cluster: Obj, user: Obj) -> None:
        if "tokenFile" in user:
            user = {key: value for key, value in user.items() if key != "token"}  # kubectl prefers the file.
        parts = {"context": {"cluster": "it", "user": "it"}, "cluster": cluster, "user": user}
        super().__init__({f"{kind}s": [{"name": "it", kind: part}] for kind, part in parts.items()}, "it")
        self._plugin_lock = threading.Lock()

    def load_and_set(self, settings: Any) -> None:
        """The library's hook applies all settings again before each call, even where nothing can expire."""
        super().load_and_set(settings)
        if "expiry" not in vars(self):
            settings.refresh_api_key_hook = None

    def _load_user_token(self) -> bool:
        """A token file is read again for each call, since tokens rotate, and may end in a newline."""
        if found := bool(super()._load_user_token()):
            self.token: str = self.token.strip()
            if "tokenFile" in self._user:
                self.expiry = datetime.now(UTC)
        return found

    def _load_from_exec_plugin(self) -> bool:
        """The library asks for this on every call in a token's last five minutes, and only logs a failure."""
        with self._plugin_lock:
            if "expiry" in vars(self) and (self.expiry - datetime.now(UTC)).total_seconds() > 10:
                return True
            logging.root.addHandler(complaints := BufferingHandler(100))
            try:
                found = bool(super()._load_from_exec_plugin())
            finally:
                logging.root.removeHandler(complaints)
        if "exec" in self._user and not found:
            said = next((each.getMessage() for each in complaints.buffer if each.name == "root"), "no output")
            raise BadInput(f"its credential plugin failed: {said[:300]}")
        return found
