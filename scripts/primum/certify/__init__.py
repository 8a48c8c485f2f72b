"""The certificate: walk the path on held-out patients, carry the evidence to the refit, and choose."""
