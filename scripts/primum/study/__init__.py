"""The study file: its keys, their defaults and their checks."""
