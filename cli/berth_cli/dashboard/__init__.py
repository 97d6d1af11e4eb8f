"""`berth dashboard`: a small server that follows the cluster, and the page in `static` that shows it."""
