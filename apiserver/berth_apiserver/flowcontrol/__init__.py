"""Keeps one caller from using up an API server: its memory by `limits`, and its CPU by `fairness`."""
