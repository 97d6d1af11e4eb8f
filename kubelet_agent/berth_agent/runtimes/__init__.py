"""What runs a pod: processes, a container runtime, or nothing. `berth_agent.runtime` is their interface."""
