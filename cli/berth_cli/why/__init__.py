"""What `berth why` needs besides the scheduler's answer: its inputs, and its text."""
