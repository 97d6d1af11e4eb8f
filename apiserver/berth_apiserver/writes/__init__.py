"""Write calls: pure steps that decide, and the loop that commits what they decide."""
