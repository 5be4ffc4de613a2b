"""The messages of OpenML's v1 API, read and written with no network and no database."""
