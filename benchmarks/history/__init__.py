"""How well a long conversation keeps its facts, its cache and its speed.

- Facts: 10 or 18 are planted early. After turn 60 each is asked for in other words, and counts if
  its answer is in the prompt, whatever the model then says.
- Cache: `cached_tokens` over the previous turn's `prompt_tokens`, leaving out turns that follow a
  compaction. Blocks hold 16 tokens, so a prompt of under 320 can fall below 95%.
- First token: after turn 29 the engine is restarted and the conversation warmed. Seven ordinary
  messages are sent both as turn 2 and as turn 30, and the medians are compared. The later ones are
  slower even from the cache, since new tokens must attend to the old.

`facts` measures keeping and recall alone, in every language, and `fitting` makes their weights.
The scripts are model-written. Thresholds were set on the `tuning` ones, and not on the `held_out`.
"""
