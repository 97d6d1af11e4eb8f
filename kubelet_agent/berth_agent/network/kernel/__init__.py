"""What a root agent sets up in the kernel: routes, and a table of nftables rules."""
