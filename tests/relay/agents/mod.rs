//! An agent with no glue: MCP, the guides, the installed program.
