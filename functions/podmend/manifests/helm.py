"""Charts. Each is rendered from a temporary copy, which gets its `file://` dependencies and fetches no other."""

import gzip
import io
import json
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from podmend.manifests import mentions, programs, reading
from podmend.manifests.documents import MAX_BYTES, listed, mapping
from podmend.manifests.source import Options, Source
from podmend.manifests.tree import Tree, folders_above, join
from podmend.model.errors import BadInput
from podmend.model.objects import Obj

CHART = "Chart.yaml"
OWN_FOLDERS = ("templates", "charts", "crds")
_DESCRIPTIONS = (CHART, "requirements.yaml", "Chart.lock", "requirements.lock")
_NO_INPUT = ("values.schema.json", ".helmignore")
_OWN_FILES = (*_DESCRIPTIONS, "values.yaml", *_NO_INPUT)
_API_VERSIONS = [
    f"--api-versions={type_.api_version(version)}{suffix}"
    for type_ in mentions.TYPES
    for version in type_.versions
    for suffix in ("", f"/{type_.kind}")
]
DEFAULTS_ONLY = "nothing restarts with the chart's default values, but may with yours"
_DEFINITION = re.compile(r"\{\{-?\s*define\b")
_BRANCH = re.compile(r"\{\{-?\s*(if|with|range)\b")
_READS_THE_RELEASE = re.compile(r"\.Release\.(Revision|IsUpgrade|IsInstall)|\{\{[^{}]*\blookup +[\"`$(.]")
_LOCAL_REPOSITORY = re.compile(rb"""["']?file://[^\s"',}]*["']?""")
_NO_SCHEMA = "--skip-schema-validation"
"""A schema may ask for values that only the real release has, and helm fetches what a schema refers to."""


@dataclass
class Chart:
    tree: Tree
    folder: str
    files: set[str] = field(default_factory=set)
    local: dict[str, "Chart"] = field(default_factory=dict)
    """Its `file://` dependencies, by name."""
    missing: list[Obj] = field(default_factory=list)
    """The Chart.yaml of an empty chart, to stand in for each dependency that would have to be fetched."""
    library: bool = False
    reads_files: bool = False
    optional_parts: bool = False
    """Values can switch one of its dependencies on."""

    def template_files(self) -> Iterator[str]:
        return (path for path in self.files if "/templates/" in f"/{path}")


def read(tree: Tree, folder: str, above: tuple[str, ...] = ()) -> Chart:
    chart, described = Chart(tree, folder), Obj()
    for name in _DESCRIPTIONS[:2]:
        with suppress(BadInput, IndexError):  # helm will say what is wrong.
            described |= mapping(tree.documents(join(folder, name))[0])
    chart.library = described.get("type") == "library"
    names = {str(Path(path).relative_to(folder)): path for path in _contents(tree, folder)}
    chart.files = {path for name, path in names.items() if name in _OWN_FILES or name.split("/")[0] in OWN_FOLDERS}
    text = "".join(map(tree.text, chart.template_files()))
    chart.reads_files = ".Files" in text
    if chart.reads_files:  # A file or folder whose name a template quotes is taken for an input.
        quoted = set(re.findall(r'"([\w.-]+)["/]', text))
        chart.files |= {path for name, path in names.items() if name.split("/")[0] in quoted}
    vendored = {_chart_name(name.split("/")[1]) for name in names if name.startswith("charts/")}
    for dependency in map(mapping, listed(described.get("dependencies"))):
        name, repository = str(dependency.get("name")), str(dependency.get("repository"))
        if not re.fullmatch(r"\w[\w.-]*", name):
            continue
        chart.optional_parts |= not dependency.keys().isdisjoint(("condition", "tags"))
        at = tree.real(join(folder, repository.removeprefix("file://")))
        if repository.startswith("file://") and tree.is_file(join(at, CHART)) and at not in (*above, folder):
            chart.local[name] = read(tree, at, (*above, folder))
            chart.files |= chart.local[name].files
        elif name not in vendored:
            chart.missing.append({"apiVersion": "v2", "name": name, "version": "0.0.0"})
    return chart


def _contents(tree: Tree, folder: str, depth: int = 0) -> Iterator[str]:
    """helm follows links to folders."""
    for path in tree.below(folder):
        yield from _contents(tree, path, depth + 1) if depth < 3 and tree.is_folder(path) else [path]


def _chart_name(entry: str) -> str:
    return re.sub(r"-v?\d+\.\d+.*\.tgz$", "", entry)


def values_path(folder: str, name: str) -> str:
    return join(name[1:]) if name.startswith("/") else join(folder, name)


def source(chart: Chart, options: Options) -> Source:
    names = [*options.values, *(name for _, name in options.file_values)]
    paths = (values_path(chart.folder, each) for each in names if isinstance(each, str))
    values = set(filter(chart.tree.is_file, paths))
    parts = [source(each, options) for each in chart.local.values() if not each.library]
    files, load = frozenset(chart.files | values), partial(_render, chart, options)
    templates = {} if options.values else _our_templates(chart)
    doubts = _optional_files(chart, templates) | _settings_of_unfetched(chart, options, values)
    if any(_READS_THE_RELEASE.search(text) for text in _our_templates(chart).values()):
        doubts |= dict.fromkeys(files, "a template reads the cluster or the release's history, which podmend can't")
    key = join(chart.folder, CHART)
    return Source(key, chart.folder, files, load, parts=parts, doubts=doubts, templates=frozenset(templates))


def _our_templates(chart: Chart) -> dict[str, str]:
    """The text of each template of our kinds and, if there is one, of the helpers that it may include."""
    texts = {path: chart.tree.text(path) for path in chart.template_files()}
    texts |= {path: _unpacked(chart.tree, path) for path in chart.files if path.endswith(".tgz")}
    ours = {path: text for path, text in texts.items() if mentions.leads_to_our_kinds(text)}
    return ours and ours | {path: text for path, text in texts.items() if _DEFINITION.search(text)}


def _unpacked(tree: Tree, path: str) -> str:
    """The files of a packed dependency as one text, for searching."""
    try:
        with gzip.open(io.BytesIO(tree.read(path))) as archive:
            return archive.read(MAX_BYTES).decode("latin-1")
    except (BadInput, OSError, EOFError, zlib.error):
        return ""  # helm will say what is wrong.


def _optional_files(chart: Chart, templates: dict[str, str]) -> dict[str, str]:
    """If values can switch a part of our kinds on, an edit of whatever feeds that part may not show."""
    own = join(chart.folder, "templates")
    ours = {path: text for path, text in templates.items() if mentions.leads_to_our_kinds(text)}
    in_dependency = any(own not in folders_above(path) for path in ours)
    branches = any(_BRANCH.search(text) for text in ours.values())
    if not (branches or (chart.optional_parts and in_dependency)):
        return {}
    inputs = chart.files.difference(chart.template_files()).union(templates)
    return {path: DEFAULTS_ONLY for path in inputs if Path(path).name not in _NO_INPUT}


def _settings_of_unfetched(chart: Chart, options: Options, values: set[str]) -> dict[str, str]:
    name = next(_unfetched(chart, fetch=_fetches(options)), None)
    if name:
        settings = {path for path in chart.files if Path(path).name in ("values.yaml", *_DESCRIPTIONS)}
        return dict.fromkeys(settings | values, f"the chart's dependency {name} wasn't fetched")
    return {}


def _unfetched(chart: Chart, *, fetch: bool) -> Iterator[str]:
    """Even on request, helm doesn't fetch what a dependency depends on."""
    yield from () if fetch else (each["name"] for each in chart.missing)
    for dependency in chart.local.values():
        yield from _unfetched(dependency, fetch=False)


def _fetches(options: Options) -> bool:
    return any(flag in ("--dependency-update", "--dependency-update=true") for flag in options.helm_args)


def _assemble(chart: Chart, target: Path, options: Options) -> None:
    chart.tree.copy(_contents(chart.tree, chart.folder), chart.folder, target)
    for name, dependency in chart.local.items():
        for stale in (each for each in target.glob("charts/*") if _chart_name(each.name) == name):
            shutil.rmtree(stale) if stale.is_dir() else stale.unlink()
        _assemble(dependency, target / "charts" / name, options)
    if chart.local and _fetches(options):  # helm would look for them beside the copy, and not in its charts folder.
        for file in filter(Path.is_file, (target / name for name in _DESCRIPTIONS)):
            file.write_bytes(_LOCAL_REPOSITORY.sub(b'""', file.read_bytes()))
    for empty in () if _fetches(options) else chart.missing:
        (target / "charts" / empty["name"]).mkdir(parents=True, exist_ok=True)
        (target / "charts" / empty["name"] / CHART).write_text(json.dumps(empty))


def _render(chart: Chart, options: Options) -> list[reading.Found]:
    tree, flags = chart.tree, [f"--namespace={options.namespace}", *_API_VERSIONS]
    with tempfile.TemporaryDirectory(prefix="podmend-") as scratch:
        _assemble(chart, Path(scratch, "chart"), options)
        for index, each in enumerate(options.values):
            if isinstance(each, str) and not tree.is_file(values_path(chart.folder, each)):
                continue
            content = each if isinstance(each, bytes) else tree.read(values_path(chart.folder, each))
            Path(scratch, f"values-{index}.yaml").write_bytes(content)
            flags.append(f"--values={scratch}/values-{index}.yaml")
        for index, (name, file) in enumerate(options.file_values):
            if "=" in name or "," in name:  # helm would take the rest for more files, from anywhere on this machine.
                raise BadInput(f"rendering {tree.shown(chart.folder)}: a file parameter's name holds = or a comma")
            Path(scratch, f"file-{index}").write_bytes(tree.read(values_path(chart.folder, file)))
            flags.append(f"--set-file={name}={scratch}/file-{index}")
        flags += [*options.helm_args, "--", options.release, f"{scratch}/chart"]
        what = f"rendering {tree.shown(chart.folder)}"
        try:
            data = programs.render(["helm", "template", _NO_SCHEMA, *flags], what)
        except BadInput as error:
            if _NO_SCHEMA not in str(error):
                raise
            data = programs.render(["helm", "template", *flags], what)  # helm before 3.16 lacks the flag.
    return reading.objects(data, f"{tree.shown(chart.folder)} (rendered)", options.namespace)
