"""Services and their endpoints."""

ALL = ()
