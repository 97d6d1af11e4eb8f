"""The service that looks after a control-plane machine: its backups, its etcd, its keys and its peers."""
