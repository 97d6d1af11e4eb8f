"""The whole cluster at scale, run as users run it. One measurement a file."""
