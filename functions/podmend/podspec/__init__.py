"""The canonical form of a PodSpec, and the comparison of two."""
