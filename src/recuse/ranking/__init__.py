"""Ratings from votes, and the leaderboard. Imports no model and no judge."""
