"""What `berth plan`, `capacity` and `why` answer, from a dump or a listing and some manifests."""
