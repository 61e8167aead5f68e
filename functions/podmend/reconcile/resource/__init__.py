"""The loop for one resource: observe, decide, write and act."""
