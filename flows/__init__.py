"""Prefect flows: order and schedule, no logic."""
