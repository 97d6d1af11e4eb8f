"""What the scheduler remembers: placed, assumed and pending pods, and preemptions under way."""
