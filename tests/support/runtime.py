"""No pod runs on the embedded control plane, so this writes what a live Deployment of the chart leaves there."""

from podmend.cluster import lease
from podmend.cluster.installation import DEPLOYMENT
from podmend.doctor.runtime import RELAY_LEASE


def make_ready(api, home, replicas=1):
    api.patch(DEPLOYMENT, home, "podmend", {"status": {"replicas": replicas, "readyReplicas": replicas}}, "status")


def keep_alive(api, home):
    if deployment := api.get(DEPLOYMENT, home, "podmend"):
        make_ready(api, home, deployment["spec"]["replicas"])
        lease.lead(api, home, RELAY_LEASE, "stand-in")
