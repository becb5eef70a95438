"""Prefect tasks: retries and names, no logic."""
