"""Run a command where it can reach only what it is meant to."""
