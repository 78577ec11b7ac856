"""One module for each family of rows, with the network it runs beside it."""
