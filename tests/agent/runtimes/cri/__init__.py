"""A package, so that its containerd and its cluster last for just these tests."""
