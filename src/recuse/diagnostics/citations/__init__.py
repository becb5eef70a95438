"""Find the citations in a text and check them against a source of real cases. Others import `api` only."""
