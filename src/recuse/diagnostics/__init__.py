"""What a model's completions say about it: answers, monitors and audits. Imports no model."""
