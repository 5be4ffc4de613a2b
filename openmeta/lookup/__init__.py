"""Resolving the names that a user gives (tasks, suites, flows, origins) into a query for runs."""
