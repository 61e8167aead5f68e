"""For `functions-framework --source functions/main.py --target TARGET`."""

from podmend.events.targets import evaluate_readiness, on_commit, prune_executor_state, reconcile, recreate_drifted

__all__ = ["evaluate_readiness", "on_commit", "prune_executor_state", "reconcile", "recreate_drifted"]
