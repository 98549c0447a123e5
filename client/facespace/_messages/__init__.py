"""From arguments to requests, and from replies to results. Nothing here uses the network."""
