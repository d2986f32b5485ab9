"""`hearth cluster`: replicas of the engine on Ray Serve, behind the engine's own protocol.

Ray places, checks, restarts and scales them. Ours are the choice of a replica for each request,
and the continuing of a reply whose replica dies.
"""
