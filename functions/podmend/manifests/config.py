"""Tells which ConfigMaps and Secrets can change a manifest or restart a pod. It errs towards yes."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from podmend.manifests import mentions
from podmend.manifests.documents import mapping
from podmend.manifests.loading import FileChanges, Loaded
from podmend.manifests.pairing import Pair
from podmend.manifests.tree import MANIFEST_SUFFIXES

_FLUX_READS = re.compile("substituteFrom|valuesFrom")
_MOUNTS = re.compile("configMap|secret", re.IGNORECASE)
_IGNORES = re.compile(r"""podmend\.dev/on-config-change["']?: *["']?ignore""")
_WATCHES = re.compile(r"""on.config.change\b(?!["']?: *["']?ignore)""", re.IGNORECASE)
_NAME = re.compile(r"""[nN]ame["']?: *(?:&\S+ +)?["']?([\w.-]+)""")
_VARIABLE = re.compile(r"\$\{(\w+)")


def _opts_out(text: str) -> bool:
    """Whether there is an annotation that ignores changes of configuration for each resource in it."""
    return len(_IGNORES.findall(text)) >= max(mentions.count_of_ours(text), 1)


@dataclass
class ConfigUse:
    change: FileChanges
    loaded: Loaded

    @cached_property
    def _texts(self) -> list[str]:
        trees = (self.change.old.tree, self.change.new.tree)
        texts = [tree.text(path) for tree in trees for path in tree.files if path.lower().endswith(MANIFEST_SUFFIXES)]
        # A chart or a prefix may build the name, so only the rendered object has it.
        rendered = (item for items in self.loaded.items for item in items if item.source.rendered)
        return texts + [json.dumps(item.found.obj) for item in rendered]

    @cached_property
    def _ours(self) -> list[str]:
        return list(filter(mentions.our_kinds, self._texts))

    @cached_property
    def _mounted(self) -> set[str]:
        """Each name in a manifest of our kinds that reads a ConfigMap or Secret."""
        return _names(text for text in self._ours if _MOUNTS.search(text) and not _opts_out(text))

    @cached_property
    def _read(self) -> set[str]:
        """The names that Flux reads and, where these files set `on-config-change`, those that podmend does."""
        is_watched = any(map(_WATCHES.search, self._texts))
        return _names(filter(_FLUX_READS.search, self._texts)) | (self._mounted if is_watched else set())

    @cached_property
    def _variables(self) -> set[str]:
        return {name for text in self._ours for name in _VARIABLE.findall(text)}

    def matters(self, pair: Pair) -> bool:
        if not _holds_data(pair):
            return False
        keys = (
            key for item in pair.items for part in ("data", "stringData") for key in mapping(item.found.obj.get(part))
        )
        return _is_among(pair, self._read) or not self._variables.isdisjoint(keys)

    def may_matter(self, pair: Pair) -> bool:
        """`on-config-change` may be set for the namespace or the installation, where these files don't show it."""
        contents = [item.found.obj | {"metadata": None} for item in pair.items]
        has_new_data = len(contents) == 1 or contents[0] != contents[1]
        return _holds_data(pair) and has_new_data and _is_among(pair, self._mounted)


def _names(texts: Iterable[str]) -> set[str]:
    return {name for text in texts for name in _NAME.findall(text)}


def _holds_data(pair: Pair) -> bool:
    """Also a SealedSecret or an ExternalSecret."""
    return str(pair.last.found.obj["kind"]).endswith(("ConfigMap", "Secret"))


def _is_among(pair: Pair, names: set[str]) -> bool:
    """kustomize adds a hash to the names that it generates."""
    name = pair.last.found.name
    return name in names or name.rpartition("-")[0] in names
