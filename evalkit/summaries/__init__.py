"""ROUGE, fact tables, the fact checker and the extractive baseline."""
