"""The plain classes that the SDK returns. They load neither gRPC nor NumPy."""
