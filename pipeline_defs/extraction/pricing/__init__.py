"""The trained reader of pricing pages: features, scores, offers and confidence."""
