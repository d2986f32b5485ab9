"""Every route, socket and admin page. A view parses, calls one function, and answers."""
