"""The gRPC face of the server: the only part of it that sees protobuf."""
