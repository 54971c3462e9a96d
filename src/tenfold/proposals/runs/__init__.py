"""Runs of workflows, from the request to the result."""
