"""What the commands do on a cluster. `cli/` parses their flags and prints their results."""
