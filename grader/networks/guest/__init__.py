"""Watches networks and their training inside a kernel. It judges nothing."""
