"""What `berth plan` does."""
