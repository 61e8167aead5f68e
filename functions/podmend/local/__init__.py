"""An embedded control plane, and stand-ins for what it lacks. For the demo and the tests."""
