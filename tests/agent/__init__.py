"""A package, so that the control plane that these tests share ends with them."""
