"""Bringing in files: own data, index files, tables of results and ASlib scenarios."""
