"""Failover drills: a throwaway cluster under load, a fault, and a checker that reads etcd's own history."""
