"""Pure functions from an observation to a decision."""
