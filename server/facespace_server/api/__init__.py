"""Every call once, whatever transport it came by. This package sees protobuf, but no gRPC."""
