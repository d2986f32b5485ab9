"""`hearth capacity`: how many people a model serves on a device, before anyone has tried it.

A device's rates and a model's config give the time of one step (`costs`). People's messages queue
for such steps (`queueing`), and `estimate` looks for the most people who are still served well.
"""
