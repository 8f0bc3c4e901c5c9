"""The settings, and the stages and months that they refer to."""
