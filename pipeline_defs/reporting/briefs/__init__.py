"""Short, cited accounts of what each company did lately."""
