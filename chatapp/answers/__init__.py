"""The answer cache: replies that are given again, and answers that an admin publishes."""
