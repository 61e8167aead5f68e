"""Tells which ConfigMaps and Secrets can change a manifest or restart a pod. It errs towards yes."""

import json
import re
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
    def _used(self) -> tuple[set[str], set[str]]:
        """Each name in a manifest that reads a ConfigMap or Secret, and each variable in a manifest of our kinds."""
        trees = (self.change.old.tree, self.change.new.tree)
        texts = [tree.text(path) for tree in trees for path in tree.files if path.lower().endswith(MANIFEST_SUFFIXES)]
        # A chart or a prefix may build the name, so only the rendered object has it.
        texts += [json.dumps(item.found.obj) for items in self.loaded.items for item in items if item.source.rendered]
        ours, readers = list(filter(mentions.our_kinds, texts)), list(filter(_FLUX_READS.search, texts))
        # `on-config-change` may be set for the namespace or the installation, where these files don't show it.
        readers += [text for text in ours if _MOUNTS.search(text) and not _opts_out(text)]
        names = {name for text in readers for name in _NAME.findall(text)}
        return names, {name for text in ours for name in _VARIABLE.findall(text)}

    def matters(self, pair: Pair) -> bool:
        found = pair.last.found
        if not found.obj["kind"].endswith(("ConfigMap", "Secret")):  # Also a SealedSecret or an ExternalSecret.
            return False
        names, variables = self._used
        without_hash = found.name.rpartition("-")[0]  # kustomize adds one to the names that it generates.
        keys = (
            key for item in pair.items for part in ("data", "stringData") for key in mapping(item.found.obj.get(part))
        )
        return found.name in names or without_hash in names or not variables.isdisjoint(keys)
