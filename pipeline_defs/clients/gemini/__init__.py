"""The client for Gemini, through which every request to the model goes."""
