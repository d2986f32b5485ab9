"""How the memory and time of reading grow with a file."""
