"""What all kinds of object share, as in Kubernetes' apimachinery: kinds, manifests' values, selectors."""
