"""Human rating studies: the design, a blinded spreadsheet for each rater, and statistics of the answers."""
