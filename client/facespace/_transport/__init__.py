"""The connection: its settings, its retries, and the blocking and asyncio ways to call."""
