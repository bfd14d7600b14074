"""AMD's code objects, and the bundles that hold them."""
