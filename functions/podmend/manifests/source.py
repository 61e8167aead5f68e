"""A source is the smallest thing that can be read on its own: one plain file, or one run of kustomize or helm."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from podmend.manifests.reading import Found, objects
from podmend.manifests.tree import Tree, folder_of


@dataclass(frozen=True)
class Options:
    namespace: str
    """For manifests that name none."""
    values: Sequence[bytes | str] = ()
    """Each is a file's content, or its path: from the tree's root if it starts with a slash, else from the chart."""
    release: str = "release-name"
    helm_args: Sequence[str] = ()
    kustomize_args: Sequence[str] = ()
    remote_bases: bool = False
    file_values: Sequence[tuple[str, str]] = ()
    """The name of a value, and the path of the file that holds it, as for `values`."""


@dataclass(frozen=True)
class Sync:
    """How an Application applies what it renders."""

    application: str
    options: frozenset[str]
    cascades: bool = field(compare=False)
    """Removing the Application deletes its resources."""


@dataclass(frozen=True, eq=False)
class Source:
    key: str
    """The same on both sides: the path of the file, the kustomization or the Chart.yaml."""
    unit: str
    """What is deployed together. The plain files of one folder share it."""
    files: frozenset[str]
    """All that it reads. It is known without rendering, so a source whose files are the same need not be rendered."""
    load: Callable[[], list[Found]]
    rendered: bool = True
    parts: Sequence["Source"] = ()
    """What it builds on. If it can't be rendered, these are judged in its place."""
    settings: object = None
    """What an Application adds to the files."""
    doubts: Mapping[str, str] = field(default_factory=dict)
    """Files whose edits may not show in what it renders, each with the reason."""
    templates: frozenset[str] = frozenset()
    """The templates that may shape our kinds, if the chart has only its default values."""
    declared_in: str = ""
    """The file of its Application."""
    sync: Sync | None = None

    @property
    def path(self) -> str:
        return self.declared_in or self.key


def plain_file(tree: Tree, path: str, namespace: str) -> Source:
    def load() -> list[Found]:
        return objects(tree.read(path), tree.shown(path), namespace)

    return Source(path, folder_of(path), frozenset({path}), load, rendered=False)
