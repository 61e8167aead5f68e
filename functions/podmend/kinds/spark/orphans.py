"""Executors whose own driver no longer exists. The application co-owns them, so the garbage collector keeps them."""

from podmend.kinds.spark import facts
from podmend.kinds.spark.status import SUBMISSION
from podmend.model.objects import Obj, dig, labels, owned_by, terminating
from podmend.model.observation import Observation
from podmend.model.questions import AskObject
from podmend.model.reference import POD

_UNREADABLE: Obj = {}


def kept_on_purpose(app: Obj) -> bool:
    own = dig(app, "spec", "executor", "deleteOnTermination")
    setting = facts.conf(app).get("spark.kubernetes.executor.deleteOnTermination", "true")
    return not facts.is_true(setting if own is None else own)


def _drives(driver: Obj, executor: Obj) -> bool:
    submissions = {labels(pod).get(SUBMISSION) for pod in (driver, executor)} - {None}
    return facts.serves(executor, driver) and (len(submissions) < 2 or facts.driver_reference(executor) is not None)


def orphans(observed: Observation) -> list[Obj]:
    """The status is never taken for proof: it can be stale."""
    app = observed.resource
    if kept_on_purpose(app):
        return []
    drivers = facts.with_role(observed.pods, "driver")
    return [
        executor
        for executor in facts.with_role(observed.pods, "executor")
        if not terminating(executor)
        and (owned_by(executor, app) or facts.driver_reference(executor))
        and not any(_drives(driver, executor) for driver in drivers)
        and not _driven_unlisted(observed, executor)
    ]


def _driven_unlisted(observed: Observation, executor: Obj) -> bool:
    """A driver that has lost its labels is missing from the list, so it is looked up by name too."""
    reference = facts.driver_reference(executor)
    name = reference["name"] if reference else dig(observed.resource, "status", "driverInfo", "podName")
    driver = observed.ask(AskObject(POD, name or f"{observed.ref.name}-driver"), _UNREADABLE)
    return driver is not None and (driver is _UNREADABLE or _drives(driver, executor))
