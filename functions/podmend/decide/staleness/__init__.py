"""Is a pod stale, and why?"""
