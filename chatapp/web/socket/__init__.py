"""The websocket. `chatapp.web.socket.events` has its messages."""
