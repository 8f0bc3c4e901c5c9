"""What a shopper sees: the price beside the main product's name."""
