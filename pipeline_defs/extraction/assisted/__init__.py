"""What goes to the model, what is believed of its answer, and how not to ask again."""
