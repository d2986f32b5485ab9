"""The websocket. `chatapp.api.events` has its messages."""
