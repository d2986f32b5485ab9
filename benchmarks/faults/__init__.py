"""A seeded drill of faults, for docs/results.md.

Four people chat and upload over websockets, with SmolLM2-135M and moderation. Whenever text is
streaming, one to four faults strike together: a killed process or service, dropped sockets or
receipts, or a full disk. The seed fixes the faults and what is said, but not the timing.

- Nothing is lost: each acknowledged message and upload, and all streamed text, is served.
- Nothing is doubled: no message is stored twice, and each piece of text joins the last.
- Nothing is stuck: every reply ends, and every upload is read.
- No KV block leaks: the idle engine holds none.
- No text goes astray: each person's made-up pet appears in nobody else's events or chats.
"""
