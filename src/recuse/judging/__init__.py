"""Judges, who may sit on which match-up, and the running of match-ups."""
