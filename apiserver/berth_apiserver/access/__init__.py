"""Authentication and RBAC: who a caller is, and what it may do. No I/O: `filters` applies this to calls."""
