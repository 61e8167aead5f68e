"""`make bench`, or `make bench ONLY="cold warm"`. Each ratio comes from one run, as medians of interleaved rounds."""

import sys

from podmend.local.control_plane import control_plane
from podmend.local.crds import CRDS
from podmend.model.reference import CONFIG_MAP
from tests.benchmarks import applications, changes, events, fleet, templates
from tests.support.install import upstream_crds
from tests.support.observations import AT_ONCE

BENCHMARKS = {
    "cold": events.cold,
    "warm": events.warm,
    "eviction": events.eviction,
    "restart": events.restart,
    "canary": changes.canary,
    "crowd": changes.crowd,
    "storm": applications.storm,
    "streaming": applications.streaming,
    "first-contact": fleet.first_contact,
    "sweep": fleet.sweep,
    "templates": templates.sweep,
}

for chosen in sys.argv[1:] or BENCHMARKS:
    with control_plane(upstream_crds() or CRDS) as plane:
        plane.add_namespace("podmend")
        policy = {name.replace("_", "-"): text for name, text in AT_ONCE.items()}
        plane.api.create(CONFIG_MAP, "podmend", {"metadata": {"name": "podmend"}, "data": policy})
        for line in BENCHMARKS[chosen](plane):
            print(f"{chosen}: {line}", flush=True)
