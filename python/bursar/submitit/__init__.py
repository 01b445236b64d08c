"""Makes bursar a cluster of submitit, which finds these modules by their entry points."""
