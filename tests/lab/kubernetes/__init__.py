"""A real Kubernetes API server on loopback, whose pods are servers of the lab."""
