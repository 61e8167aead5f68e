"""A function's first line: which cluster it serves, and in which mode."""

from podmend.cluster.settings import Cluster
from podmend.decide import policy as policies
from podmend.model.errors import BadInput, PodmendError
from podmend.reconcile.run import log


def say(cluster: Cluster) -> None:
    """Raises BadInput if the home is in doubt. An API server that is away doesn't keep the function from starting."""
    api, mode, trouble = cluster.api, "unknown", {}
    try:
        cluster.find_installation(api)
        mode = policies.resolve(cluster.settings(api))[0].mode
        cluster.check_home()
    except BadInput:
        raise
    except PodmendError as error:
        trouble = {"error": str(error)}
    log("", message="serving", context=api.connection.context, home=cluster.home, mode=mode, **trouble)
