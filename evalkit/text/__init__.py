"""Tokens, sentences, Markdown, quantities and quotes."""
