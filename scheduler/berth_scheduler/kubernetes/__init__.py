"""The host that schedules an existing Kubernetes cluster. Start at `host.py`."""
