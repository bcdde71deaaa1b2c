"""One attempt to one result, and from results and markers' work to marks."""
