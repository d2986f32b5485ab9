"""What the HTTP servers share: the engine's, its host of further models, and the cluster's."""
