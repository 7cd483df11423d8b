"""Steers MCP clients against MCP servers and judges what they see."""
