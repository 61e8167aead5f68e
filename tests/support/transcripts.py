"""The manual's `console` blocks: each command follows `$ `, and in its output `...` stands for anything."""

import re
from dataclasses import dataclass

_VARYING = {
    r"^(Context|Still paused) .*": "",  # On standard error, so their place in a pipe varies.
    r"\d{4}-\d\d-\d\dT[\d:]{8}Z": "TIME",
    r"v1:[0-9a-f]{16}": "REVISION",
    r"\b[0-9a-f]{10}\b": "CHANGE",
    r"\b(\d+m)?\d+s\b": "AGE",
    r"agent-\d(?= +(Stuck|\(failed))": "WHICHEVER",
    r"\s+": " ",
}
_LOOKS = re.compile(r"podmend (status|explain|doctor) |kubectl .*\bget ")
_FAILS = re.compile(r"^(The rollout (failed|timed out)|Findings: )", re.MULTILINE)


def _plain(output):
    for pattern, text in _VARYING.items():
        output = re.sub(pattern, text, output, flags=re.MULTILINE)
    return output.strip()


@dataclass(frozen=True)
class Example:
    command: str
    output: str

    @property
    def only_looks(self):
        """So it can be repeated until the cluster has caught up."""
        return bool(_LOOKS.match(self.command))

    def matches(self, done):
        pattern = ".*".join(re.escape(part.strip()) for part in _plain(self.output).split("..."))
        return done.returncode == bool(_FAILS.search(self.output)) and re.fullmatch(pattern, _plain(done.stdout))


def examples(page):
    blocks = "".join(re.findall(r"^```console\n(.*?)^```", page, re.DOTALL | re.MULTILINE))
    return [Example(*each.split("\n", 1)) for each in re.split(r"^\$ ", blocks, flags=re.MULTILINE)[1:]]
