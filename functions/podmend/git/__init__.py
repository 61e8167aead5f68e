"""Manifests, revisions and Argo CD."""
