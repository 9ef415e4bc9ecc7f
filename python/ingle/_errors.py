"""The exception that Ingle raises."""


class Error(Exception):
    """The base of every refusal: a model, an argument or a file that Ingle cannot take."""

    __module__ = "ingle"
