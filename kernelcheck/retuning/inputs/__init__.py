"""One module for each kind of input that is retuned through TVM."""
