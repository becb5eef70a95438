"""Training rewards. Imports no model."""
