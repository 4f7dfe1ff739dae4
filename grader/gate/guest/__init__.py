"""Watches which files the teacher's solution reads and writes, inside its kernel."""
