"""CompreFace's REST API, translated into calls of ours. docs/migrating.md lists what differs."""
