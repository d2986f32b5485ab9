"""`hearth service`: the parts of Hearth, one for each container."""
