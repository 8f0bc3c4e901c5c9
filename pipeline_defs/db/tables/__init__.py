"""The tables, one module per stage, with the states that their rows can be in."""
