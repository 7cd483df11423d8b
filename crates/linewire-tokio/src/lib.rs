//! A tokio codec, async stdio and rmcp transports on the linewire engine.
