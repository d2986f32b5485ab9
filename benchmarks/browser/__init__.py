"""How fast the web app loads, opens a long chat and shows a long reply.

- First load is the gzipped script that a new profile fetches to show the signed-in page.
- Opening runs from the click in the sidebar to the frame with the last reply.
- Streaming is a trace of the main thread, while a scripted engine writes mixed Markdown.
"""
