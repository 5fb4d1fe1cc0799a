"""One module for each family of metrics. Shapes: Q is queries, R bootstrap resamples, D the size of a word vector."""
