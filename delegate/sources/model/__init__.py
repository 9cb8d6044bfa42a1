"""Users' models, and what they are fed."""
