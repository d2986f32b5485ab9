"""The bookkeeping of paged KV and recurrent state. The contents belong to the back end."""
