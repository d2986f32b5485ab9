"""The REST routes, the websocket and the page. They parse, call one function, and answer."""
