"""How good the answers of a running Hearth are, beside the same model asked bare.

Each case opens a chat through the chat API, with the installation's defaults, and is graded by
program. Bare, the same words go to /v1/chat/completions with no tools, and with the files, or the
document that a perfect search would find, pasted ahead of them. A case belongs to the tuning or the
held-out part by the hash of its name, or by its file. docs/develop/benchmarks.md names the data.
"""
