//! Model Context Protocol servers and clients on the linewire stdio engine.
