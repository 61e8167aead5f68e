"""Compares a template with a live pod, leaving out what admission and other controllers did to the pod."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from podmend.podspec.leaves import ORDER, Leaves, Path
from podmend.podspec.ownership import Ownership
from podmend.podspec.schema import DEFAULTS

# Others may add to these on a live pod, which makes them the owner, but can remove nothing.
_ADD_ONLY = frozenset({"tolerations", "nodeSelector"})
# A controller removes the gates from every pod that runs, and leaves no record.
_TRANSIENT = frozenset({"schedulingGates", "ephemeralContainers"})


def _within(small: list[Any], large: list[Any]) -> bool:
    rest = iter(large)
    return all(item in rest for item in small)


def _grew(small: Any, large: Any) -> bool:
    """Whether additions alone, to text, lists and maps at any depth, lead from one to the other."""
    if isinstance(small, dict) and isinstance(large, dict):
        return all(key in large and _grew(item, large[key]) for key, item in small.items())
    if isinstance(small, list) and isinstance(large, list):
        rest = iter(large)
        return all(any(_grew(item, other) for other in rest) for item in small)
    if isinstance(small, str) and isinstance(large, str):
        return _within(small.split(), large.split()) and (small == large or len(small.split()) < len(large.split()))
    return bool(small == large)


def _agrees(path: Path, wanted: Any, live: Any) -> bool:
    if path[-1] != ORDER:
        return bool(wanted == live)
    common = set(wanted or ()).intersection(live or ())
    return [key for key in wanted or () if key in common] == [key for key in live or () if key in common]


@dataclass(frozen=True)
class Pair:
    wanted: Leaves
    live: Leaves
    ownership: Ownership

    def suspects(self, among: Collection[Path] | None = None) -> set[Path]:
        """The paths where the pod doesn't match the template.

        `among` names the paths that are known to have been edited. Without it, ownership tells what to look at.
        """
        paths = self.wanted.keys() | self.live.keys() if among is None else among
        differing = {path for path in paths if not _agrees(path, self.wanted.get(path), self.live.get(path))}
        return differing if among is not None else set(filter(self._is_the_creators, differing))

    def _is_the_creators(self, path: Path) -> bool:
        creator, wanted, live = self.ownership.creator, self.wanted.get(path), self.live.get(path)
        if _TRANSIENT.intersection(path):
            return "schedulingGates" in path and wanted is None and bool(creator and creator.covers(path))
        if creator and creator.covers(path):
            return True
        if self.ownership.others.covers(path):
            if wanted is None or not _ADD_ONLY.intersection(path):
                return False
            return not (isinstance(wanted, list) and _within(wanted, live or []))
        return wanted is not None

    def taken_over(self, path: Path) -> bool:
        """Whether someone has replaced the value in the pod's spec, as an autoscaler does with a request."""
        return path[0] == "spec" and not _ADD_ONLY.intersection(path) and self.ownership.others.covers(path)

    def unexplained(self, suspects: set[Path], admitted: Leaves) -> set[Path]:
        """Those that admission, as a dry run showed it, doesn't account for."""
        return {path for path in suspects if not self._explained(path, admitted.get(path))}

    def _explained(self, path: Path, admitted: Any) -> bool:
        live = self.live.get(path)
        if path[-1] == "image" and "@" not in str(self.wanted.get(path)) and "@" in str(admitted):
            # Admission pins the tag to a digest, and the tag may have moved since. Some drop the tag as they do.
            tagged = str(admitted).partition("@")[0]
            if ":" in tagged.rpartition("/")[2] and str(live).partition("@")[0] == tagged:
                return True
        # Several webhooks may each add to a value, and some of them be newer than the pod.
        if path[-1] != ORDER and _grew(self.wanted.get(path, []), live) and _grew(live, admitted):
            return True
        return _agrees(path, admitted, live)

    def left_open(self, path: Path) -> bool:
        """Whether the template leaves this to others: it has no value there, or only Kubernetes' default."""
        default = DEFAULTS["PodSpec" if len(path) == 2 else "Container"].get(path[-1])
        return self.wanted.get(path, default) == default

    def certain(self, path: Path) -> bool:
        """Whether the creator provably sent something else, so that no admission could explain the difference."""
        creator = self.ownership.creator
        if creator is None or path[-1] == ORDER:
            return False
        if path not in self.wanted:
            return path in creator.paths
        return path not in self.live and not creator.covers(path)
