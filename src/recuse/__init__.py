"""Post-train legal language models, halt reward hacking, and rank with disinterested judges."""
