"""The rows of the table, by family. Importing a module adds its rows."""
