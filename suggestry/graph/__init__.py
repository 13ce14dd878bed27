"""The live graph of users and items, which each API worker holds."""
