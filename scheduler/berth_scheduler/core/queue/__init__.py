"""The scheduling queue: which pod is tried next, and when one that failed is tried again."""
