"""Objects and answers as text."""
