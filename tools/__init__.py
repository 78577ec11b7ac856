"""The code behind ./dev. It needs Python 3.10 and its standard library alone."""
