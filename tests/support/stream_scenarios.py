"""Spark applications that use a ConfigMap, and a situation among them for the fault tests."""

from podmend.local import samples
from tests.support.scenarios import APPLICATIONS, config_map


def job(name="app", restart_policy="Always"):
    made = samples.spark_application(name, 1, envFrom=[{"configMapRef": {"name": "settings"}}])
    made["spec"]["restartPolicy"] = {"type": restart_policy}
    return made


def stream_rotation(world):
    world.stand_ins, settings = APPLICATIONS, world.add(config_map(level="info"))
    app = world.running(job(), on_config_change="restart")
    world.patch(settings, {"data": {"level": "debug"}})
    return [app]
