"""Stand-ins for a parser gone wrong, which the reading process can import."""

import os


def spin(image):
    sum(range(10**10))


def swell(image):
    bytearray(700 << 20)


def crash(image):
    os.abort()
