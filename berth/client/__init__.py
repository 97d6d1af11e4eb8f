"""Calling the API: finding a cluster, the two clients, retries and watches."""
