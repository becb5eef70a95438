"""The generative reward model: an agent that compares two pieces of legal work as a reviewing lawyer would.

A module's prompts lie beside it under its own name, which is how a stage's hash finds them.
"""
