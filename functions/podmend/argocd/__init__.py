"""Argo CD: which resources an application tracks, and its sync hooks."""
