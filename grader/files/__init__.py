"""Read and write the files that people hand over: notebooks, scripts, tables and archives."""
