"""Renders an Argo CD Application whose source is in the tree, with the Application's own settings."""

import json
import re
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from podmend.manifests import helm, kustomize
from podmend.manifests.documents import listed, mapping
from podmend.manifests.reading import Found
from podmend.manifests.source import Options, Source, plain_file
from podmend.manifests.tree import MANIFEST_SUFFIXES, Tree, folder_of, join
from podmend.model.errors import BadInput
from podmend.model.objects import Obj, dig

_REPLACED = ("namePrefix", "nameSuffix", "namespace")
_MERGED = ("commonLabels", "commonAnnotations")
_APPENDED = ("patches", "components")
_APPLIED = {
    "helm": ("releaseName", "valueFiles", "ignoreMissingValueFiles", "values", "valuesObject", "parameters"),
    "kustomize": ("images", *_REPLACED, *_MERGED, *_APPENDED),
    "directory": ("recurse", "include", "exclude"),
}
"""The settings of each tool that podmend renders with."""
_OTHER_SOURCE = re.compile(r"^\$[\w-]+(?=/)")


@dataclass
class Application:
    sources: list[Source] = field(default_factory=list)
    replaces: set[str] = field(default_factory=set)
    """The keys of the sources that it deploys with its own settings."""
    ignored: list[object] = field(default_factory=list)
    """The settings that play no part in the rendering, such as the revision."""
    remote_values: set[str] = field(default_factory=set)
    """Files of this tree that it passes to a chart from elsewhere."""


def follow(app: Found, file: str, kustomizations: kustomize.Kustomizations) -> Application:
    tree, found = kustomizations.tree, Application()
    namespace = str(dig(app.obj, "spec", "destination", "namespace") or kustomizations.options.namespace)
    options = replace(kustomizations.options, namespace=namespace, release=app.name, values=())
    given = listed(dig(app.obj, "spec", "sources")) or [dig(app.obj, "spec", "source")]
    cluster = [dig(app.obj, "spec", "destination", key) for key in ("server", "name")]
    found.ignored += [cluster, dig(app.obj, "spec", "ignoreDifferences")]
    for index, spec in enumerate(map(mapping, given)):
        folder = join(str(spec.get("path")).lstrip("/") or ".")
        local = "path" in spec and not spec.keys() & {"chart", "plugin"} and folder.split("/")[0] != ".."
        if not (local and tree.is_folder(folder) and not tree.excluded(folder)):
            found.ignored.append(spec)
            found.remote_values |= {join(name[1:]) for name in _value_files(spec) if name.startswith("/")}
            continue
        tool, sources = _sources(spec, folder, options, kustomizations)
        unapplied = {key: value for key, value in mapping(spec.get(tool)).items() if key not in _APPLIED[tool]}
        found.ignored.append(spec | {tool: unapplied, "path": None})
        unit = f"{file}#{app.name}"
        for each in sources:
            found.replaces.add(each.key)
            # What may hide an edit of a Chart.yaml may also hide one of the Application's values.
            doubts = {**each.doubts, file: each.doubts[each.key]} if each.key in each.doubts else each.doubts
            key, settings = f"{unit}#{index}#{each.key}", (spec, namespace)
            found.sources.append(replace(each, key=key, unit=unit, settings=settings, doubts=doubts, declared_in=file))
    return found


def _sources(
    spec: Obj, folder: str, options: Options, kustomizations: kustomize.Kustomizations
) -> tuple[str, list[Source]]:
    """With the tool that reads them, as the Application's source calls it."""
    tree = kustomizations.tree
    if tree.is_file(join(folder, helm.CHART)):
        return "helm", [_chart(spec, tree, folder, options)]
    if found := kustomizations.at(folder):
        if edits := mapping(spec.get("kustomize")):
            found = kustomizations.edited(found, _edited(found.document, edits))
        return "kustomize", [kustomize.source(found, options, edited=bool(edits))]
    settings = mapping(spec.get("directory"))
    return "directory", [
        plain_file(tree, path, options.namespace)
        for path in tree.below(folder)
        if path.endswith(MANIFEST_SUFFIXES) and not tree.excluded(path)
        if settings.get("recurse") or folder_of(path) == folder
        if _matches(name := str(Path(path).relative_to(folder)), settings.get("include") or "*")
        if not _matches(name, settings.get("exclude"))
    ]


def _matches(name: str, patterns: object) -> bool:
    """Argo CD takes one pattern, or several as `{a,b}`."""
    return any(fnmatchcase(name, each.strip()) for each in str(patterns or "").strip("{}").split(","))


def _value_files(spec: Obj) -> list[str]:
    """`$NAME/` stands for the root of another source, which is taken to be this tree."""
    return [_OTHER_SOURCE.sub("", str(name)) for name in listed(dig(spec, "helm", "valueFiles"))]


def _chart(spec: Obj, tree: Tree, folder: str, options: Options) -> Source:
    settings, names = mapping(spec.get("helm")), _value_files(spec)
    inline = settings.get("valuesObject") or settings.get("values") or {}
    # As in Argo CD, a comma separates values only in a list such as {a,b}.
    flags = [
        f"--set{'-string' if each.get('forceString') else ''}={each.get('name')}="
        + (value if (value := str(each.get("value", ""))).startswith("{") else re.sub(r"(?<!\\),", r"\\,", value))
        for each in map(mapping, listed(settings.get("parameters")))
    ]
    own = replace(
        options,
        values=[*names, (inline if isinstance(inline, str) else json.dumps(inline)).encode()],
        release=str(settings.get("releaseName") or options.release),
        helm_args=[*flags, *options.helm_args],
    )
    source = helm.source(helm.read(tree, folder), own)
    missing = [name for name in names if not tree.is_file(helm.values_path(folder, name))]

    def fail() -> list[Found]:
        raise BadInput(f"the Application {options.release} names a values file that isn't in {tree.shown('.')}")

    return replace(source, load=fail) if missing and not settings.get("ignoreMissingValueFiles") else source


def _edited(document: Obj, edits: Obj) -> Obj:
    """The kustomization as Argo CD's `kustomize edit` leaves it."""
    images = {str(dig(each, "name")): each for each in listed(document.get("images"))}
    images |= {each["name"]: each for each in map(_image, listed(edits.get("images")))}
    return (
        document
        | {key: edits[key] for key in _REPLACED if edits.get(key)}
        | {key: mapping(document.get(key)) | mapping(edits[key]) for key in _MERGED if edits.get(key)}
        | {key: listed(document.get(key)) + listed(edits[key]) for key in _APPENDED if edits.get(key)}
        | {"images": list(images.values())}
    )


def _image(text: object) -> Obj:
    """From `[OLD=]NAME[:TAG][@DIGEST]`."""
    old, _, new = str(text).rpartition("=")
    new, _, digest = new.partition("@")
    name, tag = new.rsplit(":", 1) if ":" in new.rpartition("/")[2] else (new, "")
    parts = {"newName": old and name, "newTag": tag, "digest": digest}
    return {"name": old or name} | {key: value for key, value in parts.items() if value}
