"""One chat interface over the official SDKs. Nothing else imports `anthropic` or `openai`."""
