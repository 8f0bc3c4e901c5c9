"""LinkedIn URLs: found in text, made canonical and classified. Pure functions."""
