"""Choose tilings by arithmetic and a cost model, and compile the best."""
