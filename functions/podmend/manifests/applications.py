"""Renders an Argo CD Application whose source is in the tree, with the Application's own settings."""

import json
import re
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from podmend.manifests import argo_settings, helm, kustomize
from podmend.manifests.argo_settings import KUSTOMIZE_APPENDED, KUSTOMIZE_MERGED, KUSTOMIZE_REPLACED, OTHER_SOURCE
from podmend.manifests.documents import listed, mapping
from podmend.manifests.reading import Found
from podmend.manifests.source import Options, Source, Sync, plain_file
from podmend.manifests.tree import MANIFEST_SUFFIXES, Tree, folder_of, join
from podmend.model.errors import BadInput
from podmend.model.objects import Obj, dig
from podmend.model.text import some

_FINALIZER = "resources-finalizer.argocd.argoproj.io"
_SKIP_MARK = "+argocd:skip-file-rendering"


@dataclass
class Application:
    name: str
    file: str
    sources: list[Source] = field(default_factory=list)
    replaces: set[str] = field(default_factory=set)
    """The keys of the sources that it deploys with its own settings."""
    folders: list[str] = field(default_factory=list)
    """Those of this tree that it points at, even if podmend can't render them as it does."""
    fixed: list[object] = field(default_factory=list)
    """The settings that play no part in the rendering, such as the revision."""
    unmodelled: list[str] = field(default_factory=list)
    remote: bool = False
    """It also deploys something that podmend doesn't render."""
    remote_values: set[str] = field(default_factory=set)
    """Files of this tree that it passes to a chart from elsewhere."""
    reads_revision: bool = False
    """It passes the commit's ID to its tool, so any commit may change what it renders."""

    @property
    def doubt(self) -> str:
        if not self.unmodelled:
            return ""
        names = some(list(dict.fromkeys(self.unmodelled)))
        return f"the Application {self.name} has what podmend doesn't model: {names}"


def follow(app: Found, file: str, kustomizations: kustomize.Kustomizations) -> Application:
    tree = kustomizations.tree
    found = Application(app.name, file, fixed=argo_settings.fixed(app.obj))
    found.unmodelled += argo_settings.unmodelled(app.obj)
    hydrated = _local_folder(mapping(dig(app.obj, "spec", "sourceHydrator", "drySource")), tree)
    if hydrated:
        found.folders.append(hydrated)
    for index, spec in enumerate(argo_settings.sources(app.obj)):
        folder = _local_folder(spec, tree)
        if folder:
            found.folders.append(folder)
            found.reads_revision |= "ARGOCD_APP_REVISION" in str(spec)
        if folder and spec.get("plugin") is None:
            _add_source(found, app, index, folder, kustomizations)
            continue
        if folder:
            found.unmodelled.append("plugin")
        found.fixed.append(spec)
        found.remote |= bool(spec.get("path") or spec.get("chart"))
        names = map(_in_this_tree, argo_settings.helm_files(spec))
        found.remote_values |= {join(name[1:]) for name in names if name.startswith("/")}
    return found


def _local_folder(spec: Obj, tree: Tree) -> str:
    folder = join(str(spec.get("path")).lstrip("/") or ".")
    if "path" not in spec or spec.get("chart") or folder.split("/")[0] == "..":
        return ""
    return folder if tree.is_folder(folder) and not tree.excluded(folder) else ""


def _add_source(
    found: Application, app: Found, index: int, folder: str, kustomizations: kustomize.Kustomizations
) -> None:
    spec = argo_settings.sources(app.obj)[index]
    namespace = str(dig(app.obj, "spec", "destination", "namespace") or kustomizations.options.namespace)
    options = replace(kustomizations.options, namespace=namespace, release=app.name, values=())
    tool, sources = _sources(spec, folder, options, kustomizations)
    found.fixed.append(argo_settings.fixed_of_source(spec, tool))
    found.unmodelled += argo_settings.unmodelled_of_source(app.obj, spec, tool)
    overrides = (".argocd-source.yaml", f".argocd-source-{app.name}.yaml")
    found.unmodelled += [name for name in overrides if kustomizations.tree.is_file(join(folder, name))]
    cascades = any(str(each).startswith(_FINALIZER) for each in listed(dig(app.obj, "metadata", "finalizers")))
    sync = Sync(app.name, argo_settings.modelled_options(app.obj), cascades)
    unit = f"{found.file}#{app.name}"
    for each in sources:
        found.replaces.add(each.key)
        # What may hide an edit of a Chart.yaml may also hide one of the Application's values.
        doubts = {**each.doubts, found.file: each.doubts[each.key]} if each.key in each.doubts else each.doubts
        key, settings = f"{unit}#{index}#{each.key}", (spec, namespace, sync)
        found.sources.append(
            replace(each, key=key, unit=unit, settings=settings, doubts=doubts, declared_in=found.file, sync=sync)
        )


def _sources(
    spec: Obj, folder: str, options: Options, kustomizations: kustomize.Kustomizations
) -> tuple[str, list[Source]]:
    """With the tool that reads them: the one that the source names, or else the first that fits the folder."""
    tree = kustomizations.tree
    named = next((tool for tool in argo_settings.TOOLS if spec.get(tool)), None)
    found = kustomizations.at(folder)
    if found and named in (None, "kustomize"):
        if edits := mapping(spec.get("kustomize")):
            found = kustomizations.edited(found, _edited(found.document, edits))
        return "kustomize", [kustomize.source(found, options, edited=bool(edits))]
    if tree.is_file(join(folder, helm.CHART)) and named in (None, "helm"):
        return "helm", [_chart(spec, tree, folder, options)]
    settings = mapping(spec.get("directory"))
    return "directory", [
        plain_file(tree, path, options.namespace)
        for path in tree.below(folder)
        if path.endswith(MANIFEST_SUFFIXES) and not tree.excluded(path)
        if settings.get("recurse") or folder_of(path) == folder
        if _included(str(Path(path).relative_to(folder)), settings) and _SKIP_MARK not in tree.text(path)
    ]


def _included(name: str, settings: Obj) -> bool:
    return _matches(name, settings.get("include") or "*") and not _matches(name, settings.get("exclude"))


def _matches(name: str, patterns: object) -> bool:
    """Argo CD takes one pattern, or several as `{a,b}`."""
    return any(fnmatchcase(name, each.strip()) for each in str(patterns or "").strip("{}").split(","))


def _in_this_tree(name: object) -> str:
    """The root of another source is taken to be this tree's."""
    return OTHER_SOURCE.sub("", str(name))


def _set_flag(parameter: Obj) -> str:
    value = str(parameter.get("value", ""))
    if not (value.startswith("{") and value.endswith("}")):  # As in Argo CD, a comma separates values only in {a,b}.
        value = re.sub(r"(?<!\\),", r"\\,", value)
    flag = "--set-string" if parameter.get("forceString") else "--set"
    return f"{flag}={parameter.get('name')}={value}"


def _chart(spec: Obj, tree: Tree, folder: str, options: Options) -> Source:
    settings = mapping(spec.get("helm"))
    names = [_in_this_tree(each) for each in listed(settings.get("valueFiles"))]
    inline = settings.get("valuesObject") or settings.get("values") or {}
    flags = [_set_flag(mapping(each)) for each in listed(settings.get("parameters"))]
    files = map(mapping, listed(settings.get("fileParameters")))
    own = replace(
        options,
        values=[*names, (inline if isinstance(inline, str) else json.dumps(inline)).encode()],
        release=str(settings.get("releaseName") or options.release),
        helm_args=[*flags, *options.helm_args],
        file_values=[(str(each.get("name")), _in_this_tree(each.get("path"))) for each in files],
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
        | {key: edits[key] for key in KUSTOMIZE_REPLACED if edits.get(key)}
        | {key: mapping(document.get(key)) | mapping(edits[key]) for key in KUSTOMIZE_MERGED if edits.get(key)}
        | {key: listed(document.get(key)) + listed(edits[key]) for key in KUSTOMIZE_APPENDED if edits.get(key)}
        | {"images": list(images.values())}
    )


def _image(text: object) -> Obj:
    """From `[OLD=]NAME[:TAG][@DIGEST]`."""
    old, _, new = str(text).rpartition("=")
    new, _, digest = new.partition("@")
    name, tag = new.rsplit(":", 1) if ":" in new.rpartition("/")[2] else (new, "")
    parts = {"newName": old and name, "newTag": tag, "digest": digest}
    return {"name": old or name} | {key: value for key, value in parts.items() if value}
