"""Faults that are planted in podmend on purpose, to show that the simulation can fail.

Each replaces one named function by a wrapper, which gets the real function and then its arguments.
"""

import inspect
import itertools
import pkgutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from unittest.mock import patch

from tests.simulation.run import play, seeds
from tests.simulation.scenario import Scenario

_MOST_SEEDS = 300


@dataclass(frozen=True)
class Plant:
    target: str
    """MODULE:NAME, where its callers look it up."""
    wrapper: Callable
    kinds: tuple[str, ...]
    """The failures that count as finding it."""
    worth_trying: Callable[[Scenario], bool] = lambda scenario: True
    """It only saves time: other seeds are skipped."""


def _without_preconditions(call, api, request, *rest):
    if request.subresource == "eviction":
        options = {key: value for key, value in request.body["deleteOptions"].items() if key != "preconditions"}
        request = replace(request, body=request.body | {"deleteOptions": options})
    return call(api, request, *rest)


def _reusing_the_first_read(_, run, earlier, known):
    return replace(earlier, evidence=known)


def _keeping_slots(settled, budget, *rest):
    after = settled(budget, *rest)
    return after if len(after.slots) >= len(budget.slots) else after.but(slots=budget.slots)


def _with_policy(**changes: object) -> Callable:
    def wrapper(resolve, settings):
        policy, faults = resolve(settings)
        return policy.model_copy(update=changes), faults

    return wrapper


def _no_owner(send, api, method, path, body=None, *rest):
    if "/leases" in path and body and "metadata" in body:
        body = body | {"metadata": body["metadata"] | {"ownerReferences": []}}
    return send(api, method, path, body, *rest)


def _having(*deeds: str) -> Callable[[Scenario], bool]:
    return lambda scenario: set(deeds) <= scenario.in_play


_RESOLVE = "podmend.decide.policy:resolve"
PLANTS = {
    "eviction-without-uid": Plant(
        "podmend.cluster.api:Api.call",
        _without_preconditions,
        ("wrong-pod",),
        lambda scenario: "delete-pod" in scenario.ambushes,
    ),
    "last-read-skipped": Plant(
        "podmend.reconcile.resource.observe:observe_again",
        _reusing_the_first_read,
        ("needless", "against-busy"),
        lambda scenario: bool({"revert", "busy"} & set(scenario.ambushes)),
    ),
    "slot-freed-early": Plant(_RESOLVE, _with_policy(min_ready=timedelta(0)), ("over-budget",)),
    "budget-ignored": Plant("podmend.decide.progress.budget:has_room", lambda *_, **__: True, ("over-budget",)),
    "slot-never-freed": Plant(
        "podmend.decide.progress.budget:reconciled",
        _keeping_slots,
        ("slot-without-restart", "slot-of-deleted"),
        _having("delete"),
    ),
    "waiter-never-woken": Plant(
        "podmend.reconcile.waiters:next_in_turn",
        lambda *_, **__: None,
        ("never-woken",),
        lambda scenario: not scenario.sweeps,
    ),
    "pause-ignored": Plant(
        "podmend.model.leases:BudgetView.pauses", lambda *_: False, ("against-pause",), _having("pause", "good-image")
    ),
    "busy-ignored": Plant(_RESOLVE, _with_policy(busy=False), ("against-busy",), _having("busy")),
    "window-ignored": Plant(
        "podmend.model.policy:Policy.next_opening", lambda *_: None, ("against-window",), _having("policy")
    ),
    "report-mode-ignored": Plant(_RESOLVE, _with_policy(mode="enforce"), ("against-mode",)),
    "config-change-missed": Plant(
        "podmend.decide.staleness.inputs:Inputs.changes", lambda *_: {}, ("missed",), _having("config")
    ),
    "template-report-ignored": Plant(
        _RESOLVE,
        _with_policy(on_template_change="restart"),
        ("against-mode",),
        lambda scenario: "templates" in scenario.in_play and "on-template-change" not in scenario.settings,
    ),
    "template-change-missed": Plant(
        _RESOLVE, _with_policy(on_template_change="ignore"), ("missed",), _having("templates", "good-image")
    ),
    "crash-overlooked": Plant(
        "podmend.decide.progress.restart:_has_crashed", lambda *_: False, ("failure-hidden",), _having("crash")
    ),
    "canary-ignored": Plant(_RESOLVE, _with_policy(canary=False), ("past-canary",), _having("bad-image")),
    "lost-budget-left-empty": Plant(
        "podmend.reconcile.slots:_records", lambda *_: (), ("over-budget", "past-canary"), _having("delete-budget")
    ),
    "lease-without-owner": Plant("podmend.cluster.api:Api.send", _no_owner, ("lease-left",), _having("delete")),
}


@contextmanager
def planted(name: str) -> Iterator[None]:
    plant = PLANTS[name]
    try:
        real = pkgutil.resolve_name(plant.target)
    except (ImportError, AttributeError) as error:
        raise LookupError(f"{plant.target} is gone: aim {name} at another function in {__name__}") from error
    if not inspect.isroutine(inspect.unwrap(real)):
        raise LookupError(f"{plant.target} is no function: aim {name} at one in {__name__}")
    with patch(plant.target.replace(":", "."), lambda *arguments, **named: plant.wrapper(real, *arguments, **named)):
        yield


def find(name: str) -> str | None:
    """The first seed that fails as expected with the fault, and passes without it."""
    for seed in itertools.islice(seeds(0, PLANTS[name].worth_trying), _MOST_SEEDS):
        with planted(name):
            violation = play(seed).violation
        if violation and violation.kind in PLANTS[name].kinds and play(seed).violation is None:
            return f"--plant {name} --seed {seed}: {violation}"
        if violation and violation.kind == "exception" and play(seed).violation is None:
            raise LookupError(f"the wrapper of {name} no longer fits {PLANTS[name].target}: {violation}")
    return None


def find_all(names: list[str]) -> bool:
    missed = []
    for name in names:
        try:
            found, why = find(name), f"none of {_MOST_SEEDS} seeds shows it"
        except LookupError as error:
            found, why = None, str(error)
        print(f"found   {found}" if found else f"MISSED  {name}: {why}", flush=True)
        if not found:
            missed.append(name)
    return not missed
