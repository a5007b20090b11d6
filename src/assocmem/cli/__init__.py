"""The command line: `commands.py` says which module has which command."""
