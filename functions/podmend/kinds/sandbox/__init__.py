"""agent-sandbox's Sandbox, and the claims and templates that it can belong to."""
