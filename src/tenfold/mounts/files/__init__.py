"""Real files in the tree: /workspace, and the read-only /docs and /skills."""
