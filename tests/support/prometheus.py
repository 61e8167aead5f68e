"""A real Prometheus on loopback, with the project's rules, that scrapes and evaluates five times a second."""

import json
from contextlib import suppress

import urllib3

from podmend.local.processes import free_port, until
from tests.support.tools import ROOT, tools

RULES = ROOT / "infra/alerts.yaml"


class Prometheus:
    def __init__(self, processes, functions, honor_labels, rules=RULES):
        """As under the Prometheus Operator, each target has the label of the namespace that it runs in."""
        targets = {"targets": [each.url.removeprefix("http://") for each in functions]}
        job = {"job_name": "podmend", "honor_labels": honor_labels}
        config = {
            "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
            "rule_files": [str(rules)],
            "scrape_configs": [job | {"static_configs": [targets | {"labels": {"namespace": "podmend"}}]}],
        }
        (processes.folder / "prometheus.json").write_text(json.dumps(config))
        self.address = f"127.0.0.1:{free_port()}"
        flags = {
            "config.file": processes.folder / "prometheus.json",
            "storage.tsdb.path": processes.folder / "data",
            "web.listen-address": self.address,
        }
        pid = processes.start("prometheus", [tools() / "prometheus", *(f"--{k}={v}" for k, v in flags.items())])

        def ready():
            processes.check("prometheus", pid)
            with suppress(urllib3.exceptions.HTTPError):
                return urllib3.request("GET", f"http://{self.address}/-/ready", retries=False).status == 200

        until(ready, "Prometheus")

    def get(self, path, **fields):
        answer = urllib3.request("GET", f"http://{self.address}/api/v1/{path}", fields=fields).json()
        assert answer["status"] == "success", answer
        return answer["data"]

    def query(self, expression, *labels, **fields):
        """Each value, by those of its labels, with spaces between."""
        found = self.get("query", query=expression, **fields)["result"]
        values = {" ".join(each["metric"][label] for label in labels): float(each["value"][1]) for each in found}
        assert len(values) == len(found), found
        return values
