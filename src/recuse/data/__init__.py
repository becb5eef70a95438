"""Readers, the workspace's datasets, splits and validation. Imports no model."""
