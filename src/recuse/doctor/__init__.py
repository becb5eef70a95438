"""`recuse doctor`: checks of a set-up, each with its fix."""
