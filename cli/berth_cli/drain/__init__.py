"""What `berth drain` does."""
