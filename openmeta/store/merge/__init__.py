"""Merging another cache into this one."""
