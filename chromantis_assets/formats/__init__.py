"""Reading tables, cells, workbooks and the names of places."""
