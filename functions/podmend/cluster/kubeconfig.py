"""Corrects the `kubernetes` package where it would reach another cluster, or be another user, than kubectl."""

import base64
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote_to_bytes

import urllib3
from kubernetes.config import ConfigException, kube_config
from kubernetes.config.exec_provider import ExecProvider

from podmend.model import kubeyaml
from podmend.model.errors import BadInput
from podmend.model.objects import Obj, dig, parse_time
from podmend.model.text import decoded

_PAST, _NEVER = (each.replace(tzinfo=UTC) for each in (datetime.min, datetime.max))  # noqa: DTZ901
_FILES = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


def _anchored(entry: Obj, folder: Path) -> Obj:
    """Without its empty fields, and with paths that no longer depend on the file that it came from."""
    kept: Obj = {key: str(folder / value) if key in _FILES else value for key, value in entry.items() if value}
    command = kept.get("exec", {}).get("command", "")
    if os.sep in command:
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
    cluster = entry("cluster", context.get("cluster", '""'))
    if not isinstance(cluster.get("server"), str):
        raise BadInput(f"{where} names no server for the context {name}")
    return str(name), context, cluster, entry("user", context["user"]) if "user" in context else {}


def impersonation(user: Obj) -> tuple[tuple[str, str], ...]:
    """The library ignores it, and would act with the rights that the user has put aside."""
    given = {"User": [user.get("as")], "Uid": [user.get("as-uid")], "Group": user.get("as-groups", ())}
    given |= {f"Extra-{quote(key, safe='')}": values for key, values in user.get("as-user-extra", {}).items()}
    return tuple((f"Impersonate-{key}", str(value)) for key, values in given.items() for value in values if value)


def proxy(url: str) -> tuple[str, dict[str, str]]:
    """The URL and the headers with which urllib3 uses a proxy as kubectl does. An error never quotes the password."""
    try:
        parsed = urllib3.util.parse_url(url if "://" in url else f"http://{url}")
    except ValueError:
        raise BadInput("its proxy's URL is malformed") from None
    if not parsed.host:
        raise BadInput("its proxy's URL names no host")
    if parsed.scheme in ("socks5", "socks5h"):
        # Only with the h does urllib3 leave the server's name to the proxy, behind which it often is known alone.
        return parsed._replace(scheme="socks5h").url, {}
    if parsed.scheme not in ("http", "https"):
        raise BadInput("its proxy's URL must begin with http://, https:// or socks5://")
    if not parsed.auth:
        return parsed.url, {}
    user, _, password = parsed.auth.partition(":")
    credentials = base64.b64encode(unquote_to_bytes(f"{user}:{password}")).decode()
    return parsed._replace(auth=None).url, {"Proxy-Authorization": f"Basic {credentials}"}


class Loader(kube_config.KubeConfigLoader):  # type: ignore[misc]
    """The library's loader, for one cluster and user."""

    def __init__(self, cluster: Obj, user: Obj) -> None:
        if "tokenFile" in user:
            user = {key: value for key, value in user.items() if key != "token"}  # kubectl prefers the file.
        parts = {"context": {"cluster": "it", "user": "it"}, "cluster": cluster, "user": user}
        super().__init__({f"{kind}s": [{"name": "it", kind: part}] for kind, part in parts.items()}, "it")
        self.plugin: Plugin | None = None

    def load_and_set(self, settings: Any) -> None:
        """The library's hook applies all settings again before each call, even where nothing can expire."""
        super().load_and_set(settings)
        if "expiry" not in vars(self):
            settings.refresh_api_key_hook = None
        if self.plugin:
            self.plugin.renew(settings)

    def _load_user_token(self) -> bool:
        """A token file is read again for each call, since tokens rotate, and may end in a newline."""
        found = bool(super()._load_user_token())
        if found:
            self.token: str = self.token.strip()
            if "tokenFile" in self._user:
                self.expiry = datetime.now(UTC)
        return found

    def _load_from_exec_plugin(self) -> bool:
        if "exec" in self._user:
            self.plugin = Plugin(ExecProvider(self._user["exec"], None, self._cluster))
        return self.plugin is not None


@dataclass
class Plugin:
    """A credential plugin.

    The library never renews its certificate, drops one that comes with a token, runs it for every call in a token's
    last five minutes, and only logs its failure.
    """

    provider: Any
    expiry: datetime = _PAST
    lock: threading.Lock = field(default_factory=threading.Lock)

    def expire(self) -> None:
        self.expiry = _PAST

    def renew(self, settings: Any) -> bool:
        """Runs it if its credentials are about to expire. True if there is a new certificate."""
        if datetime.now(UTC) + timedelta(seconds=10) < self.expiry:
            return False
        status = self._run()
        settings.api_key = {"BearerToken": f"Bearer {status['token']}"} if status.get("token") else {}
        before = settings.cert_file
        if status.get("clientCertificateData"):
            settings.cert_file, settings.key_file = (
                kube_config.FileOrData(status, None, key, base64_file_content=False).as_file()
                for key in ("clientCertificateData", "clientKeyData")
            )
        self.expiry = parse_time(status.get("expirationTimestamp")) or _NEVER
        return bool(settings.cert_file != before)

    def _run(self) -> Obj:
        try:
            status = self.provider.run()
        except (OSError, TypeError, ConfigException) as error:
            raise BadInput(f"its credential plugin failed: {str(error)[:300]}") from error
        if not (dig(status, "token") or dig(status, "clientCertificateData")):
            raise BadInput("its credential plugin gave neither a token nor a certificate")
        if status.get("clientCertificateData") and not status.get("clientKeyData"):
            raise BadInput("its credential plugin gave a certificate without its key")
        return dict(status)
