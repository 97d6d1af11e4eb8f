"""A pod's volumes and variables, and the provisioning of claims' volumes."""
