"""`make generate`: the files that are derived from others."""
