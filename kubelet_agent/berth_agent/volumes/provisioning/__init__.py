"""Makes and reclaims the volumes that live on this agent's nodes."""
