"""Bytes in, model out: notebooks, scripts, tables and archives."""
