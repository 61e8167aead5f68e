"""Reading and rendering manifests, and what applying them would do."""
