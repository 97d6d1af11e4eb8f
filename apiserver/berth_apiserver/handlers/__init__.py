"""What each API call does, once `filters` has let it in. The gRPC server and the gateway share these."""
