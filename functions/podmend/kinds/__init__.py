"""One module for each upstream kind: what its operator builds and owns."""
