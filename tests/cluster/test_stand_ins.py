"""The stand-ins build what the real operators and Spark built."""

import pytest

from podmend.local import application_operator, connect_operator, sandbox_operator, spark_driver
from podmend.model.objects import labels, owners
from podmend.model.reference import POD
from tests.support.tools import recording


def admitted(world, pod):
    sent = {"metadata": {"name": "probe"}, "spec": pod["spec"] | {"serviceAccountName": "default"}}
    world.as_sent(sent["spec"])
    spec = world.api.create(POD, world.ns, sent, dry_run=True)["spec"]
    world.as_sent(spec)
    return spec


def identity(obj):
    return labels(obj), [(owner["kind"], owner["uid"], owner.get("controller")) for owner in owners(obj)]


@pytest.mark.parametrize(
    ("name", "build"), [("sandbox-running", sandbox_operator.pod), ("connect-running", connect_operator.server_pod)]
)
def test_an_operator_builds_the_recorded_pod(world, name, build):
    resource, *items = recording(name)
    built = build(resource)
    (recorded,) = (
        item for item in items if item["kind"] == "Pod" and item["metadata"]["name"] == built["metadata"]["name"]
    )
    assert (identity(built), admitted(world, built)) == (identity(recorded), admitted(world, recorded))


def test_the_service_and_the_claim_are_the_recorded_ones():
    connect, *_, service = recording("connect-running")
    built = connect_operator.service(connect)
    assert (identity(built), built["spec"]["selector"]) == (identity(service), service["spec"]["selector"])
    sandbox, _, claim = recording("sandbox-running")
    built = sandbox_operator.claims(sandbox)["home"]
    assert (built["metadata"]["name"], identity(built)) == (claim["metadata"]["name"], identity(claim))


def test_the_driver_and_its_executors_carry_the_recorded_labels_and_owners():
    app, executor, *_, driver = (
        item for item in recording("app-running") if item["kind"] in ("Pod", "SparkApplication")
    )
    built = application_operator.driver_pod(app, app["status"]["submissionID"])
    labels(built)["spark-app-selector"] = app["status"]["sparkApplicationId"]  # Spark draws it at random.
    assert identity(built) == identity(driver)
    assert identity(spark_driver.executor_pod(app, driver, 1)) == identity(executor)
