"""The lawyers' web app, the study of their reviews, and the tuning of judges from them. It imports no stage."""
