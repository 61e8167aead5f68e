"""podmend finishes what Kubernetes operators leave undone. Its Python interface is `podmend.events.targets`."""
