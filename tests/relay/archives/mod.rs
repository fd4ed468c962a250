//! IPFS, Arweave, mirrors, export, import and audit.
