"""Searches, each of which turns training rows into a path of policies from safest to boldest."""
