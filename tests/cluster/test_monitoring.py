"""The gauges, the rules and the dashboard, on a real Prometheus that scrapes two replicas.

Prometheus takes up to ten seconds to begin scraping, so one test goes through all the stages.
"""

import json
import re
import time
from contextlib import suppress

import pytest
import urllib3
import yaml

from podmend.cluster import budget, metrics
from podmend.events.parse import PING, SWEEP_NAMESPACE
from podmend.local import kubelet, samples
from podmend.local.processes import Processes, until
from podmend.model.errors import Unavailable
from podmend.reconcile.fleet import gauges
from tests.support import scenarios
from tests.support.prometheus import RULES, Prometheus
from tests.support.roles import rules_without
from tests.support.tools import ROOT, chart, objects
from tests.support.world import World

DASHBOARD = json.loads((ROOT / "infra/dashboard.json").read_text())
(GROUP,) = yaml.safe_load(RULES.read_text())["groups"]
EXPRESSIONS = {rule.get("alert") or rule["record"]: rule["expr"] for rule in GROUP["rules"]}
ALERTS = [rule["alert"] for rule in GROUP["rules"] if "alert" in rule]
BOX = samples.sandbox("box")
EIGHT_DAYS = pytest.approx(8 * 86400, abs=300)


class Positive:
    def __eq__(self, other):
        return other > 0


def eventually(read, expected):
    with suppress(Unavailable):
        until(lambda: read() == expected, "it", 30)
    assert read() == expected


def sweep(replica, team=None):
    answer = replica.send(SWEEP_NAMESPACE, {"namespace": team.ns}) if team else replica.send(PING, {})
    assert answer.status == 204, answer.data


def panels(prometheus, namespace=".*"):
    """Each panel's values, by their legends."""

    def values(target):
        query = target["expr"].replace("$namespace", namespace)
        legend = target.get("legendFormat", "")
        found = prometheus.query(query, *re.findall(r"{{(\w+)}}", legend))
        return {re.sub(r"{{\w+}}", label, legend): value for label, value in found.items()}.items()

    return {
        panel["title"]: dict(each for target in panel["targets"] for each in values(target))
        for panel in DASHBOARD["panels"]
    }


def raised(prometheus):
    """Pending or firing. Each with its namespace, if it has one."""
    found = (each["labels"] for each in prometheus.get("alerts")["alerts"])
    return {f"{each['alertname']} {each.get('namespace', '')}".strip() for each in found}


def test_prometheus_shows_what_happens_to_two_teams(plane, world):
    rendered = objects(chart("runtime=deployment", "serviceMonitor.enabled=true", "tokenSecret=token"))
    (endpoint,) = next(each for each in rendered if each["kind"] == "ServiceMonitor")["spec"]["endpoints"]
    with World(plane) as other, Processes() as processes:
        world.settings["namespaces"] += f",{other.ns}"
        world.settings["canary"] = "true"
        world.stand_ins = other.stand_ins = scenarios.BOXES
        other.account(rules_without("pods"))
        first, second, lacking = world.serve(), world.serve(), other.serve()
        prometheus = Prometheus(processes, (first, second, lacking), endpoint.get("honorLabels", False))
        the_latest_sweep_counts(prometheus, world, other, first, second)
        a_fleet_in_trouble_shows(prometheus, world, other, first, second)
        podmends_own_troubles_show(prometheus, world, other, first, lacking)
        figures_outlast_a_replica_but_not_podmend(prometheus, world, second)


def the_latest_sweep_counts(prometheus, world, other, first, second):
    box, last = world.running(mode="report"), other.add(samples.sandbox("last"))
    other.settle()

    def expect(*series):
        eventually(lambda: prometheus.query("podmend:resources", "namespace", "drift"), dict.fromkeys(series, 1))

    eventually(lambda: prometheus.query("sum(up)"), {"": 3})
    eventually(lambda: raised(prometheus), {"PodmendNotSweeping"})
    sweep(first)
    expect(f"{world.ns} UpToDate", f"{other.ns} UpToDate")
    world.edit(box, scenarios.NEW)
    sweep(second, world)
    expect(f"{world.ns} Drifted", f"{other.ns} UpToDate")
    other.delete(last)
    sweep(first)
    expect(f"{world.ns} Drifted")
    eventually(lambda: raised(prometheus), set())


def a_fleet_in_trouble_shows(prometheus, world, other, first, second):
    secret = samples.sandbox("secret")
    secret["spec"]["podTemplate"]["spec"]["containers"][0]["envFrom"] = [{"secretRef": {"name": "token"}}]
    secret = world.running(secret, on_config_change="restart")
    crashing = world.running(samples.sandbox("crashing"))
    other.add(samples.sandbox("late", f"example/{kubelet.BAD_IMAGE}"))
    other.settle()
    sweep(second, other)
    world.later(days=8)
    budget.set_paused(world.api, world.ns, "", True, other.ns)
    for done in (1, 2):
        first.changed(world.edit(crashing, f"example/agent:3.{done}"))
        world.settle()
        first.changed(crashing)
        kubelet.crash(world.api, world.pod("crashing"), world.api.now + world.proxy.shift)
        for each in (crashing, secret, world.get(BOX)):
            first.changed(each)
        scraped = 'sum(podmend_actions_total{verb="evict"}) and on () podmend_holds_total{reason="failed"}'
        eventually(lambda query=scraped: prometheus.query(query), {"": done})
    sweep(first, world)
    sweep(second, other)

    expected = {
        "Last sweep": {"": pytest.approx(30, abs=30)},
        "Resources": {"": 4},
        "Stale": {"": 2},
        "Oldest stale": {"": EIGHT_DAYS},
        "Stuck": {"": 1},
        "Timed out": {"": 1},
        "Failed slots": {"": 1},
        "Paused": {"": 1},
        "Drift": {"UpToDate": 1, "Unknown": 1, "Drifted": 1, "Stuck": 1},
        "Readiness": {"Ready": 2, "Waiting": 1, "TimedOut": 1},
        "Slots": {world.ns: 1, f"{world.ns}, failed": 1},
        "Oldest stale pod": {world.ns: EIGHT_DAYS},
        "Holds": {"mode": 1, "failed": 1, "unchecked": 1},
        "Changes": {"Waiting": 1, "Stopped": 2},
        "Actions in ten minutes": {"evict": 2},
        "Events in ten minutes": {"204": Positive()},
        "Time to answer": dict.fromkeys(("dev.knative.apiserver.ref.update", PING, SWEEP_NAMESPACE), Positive()),
        "Failed API calls in ten minutes": {"403": Positive()},
    }
    eventually(lambda: panels(prometheus), expected)
    own = panels(prometheus, other.ns)
    assert [own[title][""] for title in ("Resources", "Stuck", "Timed out", "Failed slots")] == [1, 0, 1, 0]
    match, label = re.fullmatch(r"label_values\((.+), (\w+)\)", DASHBOARD["templating"]["list"][1]["query"]).groups()
    assert set(prometheus.get(f"label/{label}/values", **{"match[]": match})) == {world.ns, other.ns}

    # The refused reads of the Secret are counted, and raise nothing.
    assert prometheus.query("sum by (resource) (podmend_missing_rights_total)", "resource").keys() == {"secrets"}
    assert prometheus.query(EXPRESSIONS["PodmendApiErrors"].replace("> 60", "> 0")) == {}
    troubles = {f"PodmendRolloutFailed {world.ns}", f"PodmendLongStale {world.ns}", f"PodmendTimedOut {other.ns}"}
    eventually(lambda: raised(prometheus), troubles | {"PodmendStuck", f"PodmendChangeStopped {world.ns}"})


def podmends_own_troubles_show(prometheus, world, other, healthy, lacking):
    full = world.add(samples.sandbox("full"))
    world.settle()
    world.patch(full, {"metadata": {"annotations": {"a": "x" * 262_100}}})
    paused = other.edit(samples.sandbox("late"), scenarios.NEW)

    def after_more_trouble():
        for replica, resource in ((healthy, full), (healthy, paused), (lacking, paused)):
            replica.changed(resource)
        urllib3.request("POST", f"{healthy.url}/dead-letter")
        healthy.send(SWEEP_NAMESPACE, {"namespace": other.ns})
        world.proxy.fault = lambda call: 500
        for _ in range(20):
            healthy.changed(full)
        world.proxy.fault = lambda call: None
        return {each.partition(" ")[0] for each in raised(prometheus)}

    eventually(after_more_trouble, set(ALERTS) - {"PodmendNotSweeping"})
    assert f"PodmendMissingRight {other.ns}" in raised(prometheus)
    assert [each for each in prometheus.get("alerts")["alerts"] if "error" in each["annotations"]["summary"]] == []
    world.delete(full)


def figures_outlast_a_replica_but_not_podmend(prometheus, world, replica):
    """As under Knative, the replica ends soon after its sweep. Older figures, its own or another's, must not return."""

    def drifts():
        return prometheus.query(f'sum by (drift) (podmend:resources{{namespace="{world.ns}"}})', "drift")

    world.annotate(BOX, mode="enforce", busy="true")
    sweep(replica, world)
    eventually(drifts, latest := {"Unknown": 1, "Held": 1, "Stuck": 1})
    world.plane.processes.kill(replica.pid)
    eventually(lambda: prometheus.query(f'count(podmend_resources{{drift="Held", namespace="{world.ns}"}})'), {})
    ended = time.time()
    until(lambda: prometheus.query(f"max(timestamp(podmend:resources)) > {ended}"), "the rules' next round")
    assert drifts() == latest

    # With no more sweeps, the alert has waited its three minutes before the figures end, and no panel then says 0.
    def after(seconds, expression):
        return prometheus.get("query", query=expression, time=str(ended + seconds))["result"]

    (waits,) = (rule["for"] for rule in GROUP["rules"] if rule.get("alert") == "PodmendNotSweeping")
    assert (waits, after(240, EXPRESSIONS["PodmendNotSweeping"])) == ("3m", [])
    assert after(610, EXPRESSIONS["PodmendNotSweeping"])
    assert after(610 + 180, EXPRESSIONS["podmend:latest_sweep"])
    assert after(gauges.KEPT_SECONDS, EXPRESSIONS["podmend:latest_sweep"]) == []
    stats = [panel for panel in DASHBOARD["panels"] if panel["type"] == "stat"]
    shown = [each["title"] for each in stats if after(1200, each["targets"][0]["expr"].replace("$namespace", ".*"))]
    assert shown == ["Last sweep"]


def test_the_manual_names_every_metric_and_rule():
    page = (ROOT / "docs/monitoring.md").read_text()
    names = [f"{each.name}_total" if each.type == "counter" else each.name for each in metrics.REGISTRY.collect()]
    assert [name for name in (*names, *EXPRESSIONS) if f"`{name}`" not in page] == []
