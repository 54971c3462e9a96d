"""Adapters from the engine's requests to providers' formats."""
