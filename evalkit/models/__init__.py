"""The local encoder, and the endpoint client with its redaction and ledger."""
