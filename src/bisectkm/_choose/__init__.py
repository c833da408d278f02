"""Scores that compare clusterings with different numbers of clusters."""
