"""Predict, score, discover and explain, in names."""
