"""Which settings of an Argo CD Application podmend understands. Any other could hide a restart, and is reported.

A setting is *modelled* if podmend renders or judges with it, and *inert* if it only says whether or when to sync.
It is *fixed* if it has the same effect on both sides, so that only an edit of the setting itself goes unread.
"""

import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase

from podmend.manifests import mentions
from podmend.manifests.documents import listed, mapping
from podmend.model.objects import Obj, dig

KUSTOMIZE_REPLACED = ("namePrefix", "nameSuffix", "namespace")
KUSTOMIZE_MERGED = ("commonLabels", "commonAnnotations")
KUSTOMIZE_APPENDED = ("patches", "components")
TOOLS = {
    "helm": (
        *("releaseName", "values", "valuesObject", "parameters"),
        *("valueFiles", "ignoreMissingValueFiles", "fileParameters"),
    ),
    "kustomize": ("images", *KUSTOMIZE_REPLACED, *KUSTOMIZE_MERGED, *KUSTOMIZE_APPENDED),
    "directory": ("recurse", "include", "exclude"),
}
"""The modelled settings of each tool."""
_FIXED_OF_TOOLS = {
    "helm": ("version", "passCredentials", "skipCrds", "skipTests", "skipSchemaValidation"),
    "kustomize": ("forceCommonLabels", "forceCommonAnnotations"),
    "directory": (),
}
_FIXED_OF_SOURCE = ("repoURL", "targetRevision", "tagPrefix", "ref", "name")
_INERT = ("project", "info", "revisionHistoryLimit")
_INERT_OF_POLICY = ("automated", "retry")

REPLACE, FORCE, ONLY_EDITED = "Replace=true", "Force=true", "ApplyOutOfSyncOnly=true"
_MODELLED_OPTIONS = ("Replace", "ApplyOutOfSyncOnly")
_FIXED_OPTIONS = ("ServerSideApply", "ClientSideApplyMigration", "RespectIgnoreDifferences")
_INERT_OPTIONS = (
    *("CreateNamespace", "Validate", "SkipDryRunOnMissingResource", "FailOnSharedResource"),
    *("Prune", "PruneLast", "PrunePropagationPolicy", "Delete"),
)
_KNOWN_OPTIONS = (*_MODELLED_OPTIONS, *_FIXED_OPTIONS, *_INERT_OPTIONS)

OTHER_SOURCE = re.compile(r"^\$([\w-]+)(?=/)")
"""`$NAME/` stands for the root of another source."""
_NO_PLAIN_PATH = re.compile(r"[$*?\[{]|://")
_SIMPLE_GLOB = re.compile(r"\{[^{}]*\}|[^{}]*")


def sources(app: Obj) -> list[Obj]:
    given = listed(dig(app, "spec", "sources")) or [dig(app, "spec", "source")]
    return [mapping(each) for each in given]


def sync_options(app: Obj) -> set[str]:
    return set(map(str, listed(dig(app, "spec", "syncPolicy", "syncOptions"))))


def modelled_options(app: Obj) -> frozenset[str]:
    return frozenset(sync_options(app) & {REPLACE, ONLY_EDITED})


def helm_files(source: Obj) -> list[str]:
    """Its values files and file parameters, as written."""
    parameters = (dig(each, "path") for each in listed(dig(source, "helm", "fileParameters")))
    return [str(each) for each in (*listed(dig(source, "helm", "valueFiles")), *parameters)]


def _name(option: str) -> str:
    return option.partition("=")[0]


def _others(settings: object, known: Collection[str]) -> Obj:
    """As for Argo CD, a setting that is empty or false isn't set."""
    return {key: value for key, value in mapping(settings).items() if value and key not in known}


def _ignores_our_kinds(rule: object) -> bool:
    group, kind = (str(dig(rule, key) or "") for key in ("group", "kind"))
    return any(fnmatchcase(each.group, group) and fnmatchcase(each.kind, kind) for each in mentions.TYPES)


def without_inert(app: Obj) -> Obj:
    """If this is the same on both sides, the edit of the Application restarts nothing."""
    policy = _others(dig(app, "spec", "syncPolicy"), _INERT_OF_POLICY)
    policy["syncOptions"] = sorted(each for each in sync_options(app) if _name(each) not in _INERT_OPTIONS)
    return _others(app.get("spec"), _INERT) | {"syncPolicy": policy, "operation": app.get("operation")}


def fixed(app: Obj) -> list[object]:
    """The fixed settings outside its sources."""
    return [
        _others(dig(app, "spec", "destination"), ["namespace"]),
        dig(app, "spec", "syncPolicy", "managedNamespaceMetadata"),
        sorted(each for each in sync_options(app) if _name(each) in _FIXED_OPTIONS),
    ]


def fixed_of_source(source: Obj, tool: str) -> list[object]:
    return [_others(source, ["path", "name", tool]), _others(source.get(tool), TOOLS[tool])]


def unmodelled(app: Obj) -> Iterator[str]:
    """The path of each such setting outside its sources."""
    yield from _others(app, ("apiVersion", "kind", "metadata", "spec", "status"))
    known = {
        "spec": ("source", "sources", "destination", "syncPolicy", "ignoreDifferences", *_INERT),
        "spec.destination": ("server", "name", "namespace"),
        "spec.syncPolicy": ("syncOptions", "managedNamespaceMetadata", *_INERT_OF_POLICY),
    }
    for path, names in known.items():
        yield from (f"{path}.{name}" for name in _others(dig(app, *path.split(".")), names))
    if any(map(_ignores_our_kinds, listed(dig(app, "spec", "ignoreDifferences")))):
        yield "spec.ignoreDifferences"
    for name in sorted(set(map(_name, sync_options(app))).difference(_KNOWN_OPTIONS)):
        yield f"the sync option {name}"


def unmodelled_options(options: Collection[str]) -> list[str]:
    """Of those in a resource's own annotation. Only there does Argo CD read `Force`."""
    return sorted(set(map(_name, options)).difference(_KNOWN_OPTIONS, ["Force"]))


def unmodelled_of_source(app: Obj, source: Obj, tool: str) -> Iterator[str]:
    """For a source that podmend reads with this tool."""
    settings = mapping(source.get(tool))
    yield from _others(source, ("path", tool, *_FIXED_OF_SOURCE))
    yield from (f"{tool}.{name}" for name in _others(settings, (*TOOLS[tool], *_FIXED_OF_TOOLS[tool])))
    values = [dig(each, "value") for each in listed(settings.get("parameters"))]
    if "$" in str([values, settings.get("images"), settings.get("commonLabels")]):
        yield "a variable of the build environment"
    if any(not _SIMPLE_GLOB.fullmatch(str(settings.get(key) or "")) for key in ("include", "exclude")):
        yield "braces inside a pattern of directory"
    repositories = {each.get("ref"): each.get("repoURL") for each in sources(app) if isinstance(each.get("ref"), str)}
    for name in helm_files(source):
        other = OTHER_SOURCE.match(name)
        if other and other[1] not in repositories:
            yield "a variable in the name of a file"
        elif other and repositories[other[1]] != source.get("repoURL"):
            yield "a file from another repository"
        elif _NO_PLAIN_PATH.search(OTHER_SOURCE.sub("", name)):
            yield "a pattern, a variable or a URL as the name of a file"
