"""Planning the cells that are missing, and running them."""
