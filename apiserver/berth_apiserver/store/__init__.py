"""Objects in etcd: how they are laid out, written, cached and watched."""
