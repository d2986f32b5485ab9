"""The panel's pages for people and the ways in which they sign in."""

from chatapp.web.admin.accounts import groups, invitations, keys, mail, providers, users

__all__ = ["groups", "invitations", "keys", "mail", "providers", "users"]
