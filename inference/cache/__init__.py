"""The paged KV cache's bookkeeping. The keys and values themselves belong to the back end."""
