"""The SQL database of what cannot be rebuilt: halts and verdicts."""
