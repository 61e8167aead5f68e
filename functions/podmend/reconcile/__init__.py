"""Observe, decide, apply: for one resource, for a fleet, and for those who wait for the budget."""
