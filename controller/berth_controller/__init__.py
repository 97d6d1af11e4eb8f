"""The controller manager: one work loop, and one reconciler a file."""
