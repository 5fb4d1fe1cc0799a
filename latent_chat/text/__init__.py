"""From text to token ids and back, and what a corpus says about its words."""
