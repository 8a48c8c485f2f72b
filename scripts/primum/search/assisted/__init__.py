"""Assisted policy search (Lu and Murphy), for several decisions."""
