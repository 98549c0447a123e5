"""The API over HTTP and JSON. Its routes, messages and OpenAPI document derive from the protos."""
