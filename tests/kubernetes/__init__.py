"""Tests of the Helm chart on a real API server, and of the image's recipe."""
