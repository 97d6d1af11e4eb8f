"""Certificates: making them, and serving TLS with them."""
