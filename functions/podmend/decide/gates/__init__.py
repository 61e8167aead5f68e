"""May a stale pod restart now?"""
